/* A handler, built-in or external, with one version of its settings. It can be stopped and started
 * again. */
#pragma once

#include "agent/discovery/handler.h"

struct launch {
    struct handler_host host; /* first, so that callbacks can get from it to here */
    void *owner;

    char *handler_name;
    char *details;
    struct properties properties;

    void *run; /* NULL unless it runs */
    void (*stop_run)(void *run);
    struct strlist details_notes;
};

/* Copies all that it is given, and starts nothing. The host's `properties` are ignored. */
struct launch *launch_new(const struct handler_host *host, void *owner, const char *handler_name,
                          const char *details, const struct properties *properties);
void launch_free(struct launch *launch);

/* Does nothing if it runs. If it cannot start, the host's `failed` is called before it returns. */
void launch_start(struct launch *launch);
void launch_stop(struct launch *launch);
