/* A discovery handler: a way to find one kind of device. */
#pragma once

#include <stdint.h>

#include "agent/discovery/finding.h"
#include "agent/discovery/properties.h"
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

/* What all discoveries of a process share. */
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

/* It outlives the run. None of its functions stops the run before it returns. */
struct handler_host {
    const struct discovery_tools *tools;
    const struct properties *properties;

    /* May take the devices out of the finding. */
    void (*found)(const struct handler_host *host, struct finding *finding);

    /* It cannot look at all, and goes on trying. reason is one of Started's. */
    void (*failed)(const struct handler_host *host, const char *reason, const char *cause);

    /* Whether the device has an Instance with this node in it, perhaps from before a restart. */
    bool (*is_known)(const struct handler_host *host, const char *id, bool shared);
};

struct handler {
    const char *name;

    /* Why it is switched off, or NULL. The function may be NULL too. */
    const char *(*why_disabled)(const struct discovery_settings *settings);

    /* Reads the details, which are a map, and returns a run that reports to the host from the
     * event loop. NULL means bad details. What is worth a remark goes into *notes. */
    void *(*start)(const struct handler_host *host, const struct json *details,
                   struct strlist *notes, struct error *err);
    void (*stop)(void *run);
};

/* A built-in one. NULL, with the reason, if there is none or it is switched off. */
const struct handler *handler_find(const char *name, const struct discovery_tools *tools,
                                   struct error *err);

/* The built-in and external handlers that can be used, sorted. */
void handler_names(const struct discovery_tools *tools, struct strlist *ret);
