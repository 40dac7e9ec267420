/* Runs one Configuration's handler on this node.
 *
 * No news is not bad news: while the handler starts, restarts or fails, its last result stands.
 * Only after `patience_ms` of that does the discovery count as seeing nothing. */
#pragma once

#include "agent/discovery/handler.h"
#include "common/model/agent_lease.h"
#include "common/model/configuration.h"

struct discovery;

/* Neither is called from inside a function of this header. */
struct discovery_listener {
    /* All the devices. It may take them out of the list. */
    void (*devices_found)(void *context, struct device_list *devices, bool shared);

    /* discovery_report may have another answer now. */
    void (*report_changed)(void *context);
    void *context;
};

struct discovery *discovery_new(struct event_base *loop, const struct discovery_settings *settings,
                                const struct discovery_listener *listener);
void discovery_free(struct discovery *discovery);

/* Why the handler must not run, as a reason of Started. It may if cause is NULL. */
struct discovery_block {
    const char *reason; /* static */
    const char *cause;
};

/* Restarts the handler only if the edit concerns it. */
void discovery_configure(struct discovery *discovery, const struct configuration *configuration,
                         struct discovery_block block);

/* Borrowed. NULL until the handler has succeeded or failed once. */
const struct discovery_report *discovery_report(const struct discovery *discovery);

/* Whether devices_found has been called. */
bool discovery_has_result(const struct discovery *discovery);
