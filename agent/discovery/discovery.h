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
    /* All the devices, unless it is partial. It may take them out of the list. */
    void (*devices_found)(void *context, struct device_list *devices, bool is_partial);

    /* discovery_report may have another answer now. */
    void (*report_changed)(void *context);
    void *context;

    /* As for a handler's host. May be NULL. */
    bool (*is_known)(void *context, const char *id, bool shared);
};

struct discovery *discovery_new(const struct discovery_tools *tools,
                                const struct discovery_listener *listener);
void discovery_free(struct discovery *discovery);

/* Why the handler must not run, as a reason of Started. It may if cause is NULL. */
struct discovery_block {
    const char *reason; /* static */
    const char *cause;
};

/* Restarts the handler only if the change concerns it. properties is NULL while they are being
 * read. */
void discovery_configure(struct discovery *discovery, const struct configuration *configuration,
                         const struct properties *properties, struct discovery_block block);

/* External handlers of this name have come or gone. */
void discovery_handlers_changed(struct discovery *discovery, const char *name);

/* Borrowed. NULL until the handler has succeeded or failed once. */
const struct discovery_report *discovery_report(const struct discovery *discovery);

/* Whether devices_found has been given a whole list. */
bool discovery_has_result(const struct discovery *discovery);
