/* Connects to one address and port, and asks what is there in the scan's protocol. It sends no
 * login, and nothing that changes a device. */
#pragma once

#include "agent/discovery/scan/settings.h"
#include "agent/discovery/tools.h"

struct visit;

/* What a device has told of itself. Zeroed is empty. */
struct nameplate {
    char *make; /* each NULL if it is not told */
    char *model;
    bool is_read;        /* it has told them, or never will; they are not asked for again */
    bool is_never_given; /* it ignores the question, and must be asked something else */
};

void nameplate_done(struct nameplate *nameplate);

struct visit_request {
    const struct scan_settings *settings;
    const char *target;
    int64_t connect_timeout_ms;
    struct nameplate *nameplate; /* borrowed until the end, and brought up to date */

    /* Called once, never from inside visit_start; the visit is freed by then. failure is NULL if a
     * device has answered. */
    void (*done)(void *context, const struct net_failure *failure, bool has_connected);
    void *context;
};

struct visit *visit_start(const struct discovery_tools *tools, const struct visit_request *request);

/* No callback follows. NULL is fine. */
void visit_cancel(struct visit *visit);

/* NULL if the protocol has no URLs. The caller owns the result. */
char *scan_url(enum scan_protocol protocol, const char *target);
