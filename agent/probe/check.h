#pragma once

/* One run of a probe. */

#include "agent/discovery/handler.h"
#include "common/model/probe.h"

struct check;

/* The check copies what it needs. */
struct check_request {
    const struct probe *probe;
    const struct strmap *properties;
    const char *probe_directory; /* may be NULL */

    /* Called once, never from inside check_start; the check is freed by then. */
    void (*done)(void *context, enum probe_state state, const char *message);
    void *context;
};

/* NULL, with the reason, if the probe cannot be run. */
struct check *check_start(const struct discovery_tools *tools, const struct check_request *request,
                          struct error *err);
/* No callback follows. NULL is fine. */
void check_cancel(struct check *check);
