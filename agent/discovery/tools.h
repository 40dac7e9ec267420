/* What all handlers of a process share. */
#pragma once

#include "common/net/dialer.h"

struct discovery_settings {
    int64_t interval_ms; /* for handlers that must poll, and between the tries of one that fails */
    int64_t patience_ms; /* how long a handler may be without a result before the status says so */
    bool is_dry_run;     /* no device is known, so none is worth waiting for */
    const char *handlers_directory;
    bool debug_echo_enabled;
    bool debug_echo_shared;
    const char *debug_echo_file;
};

struct discovery_tools {
    struct event_base *loop;
    const struct discovery_settings *settings;
    struct dialer *dialer;
    struct http_transport *http;
    struct registry *registry;
};

void discovery_tools_init(struct discovery_tools *tools, struct event_base *loop,
                          const struct discovery_settings *settings);
void discovery_tools_done(struct discovery_tools *tools);
