/* Says in the agent's record how each discovery fares, and which Instances it cannot tell of. */
#pragma once

#include "agent/inventory/inventory.h"
#include "common/model/agent_lease.h"

/* Everything in it is borrowed. No I/O and no clock. */
struct record_snapshot {
    const struct inventory *inventory;
    const struct agent_record *inherited; /* what the Lease held when the agent started */
    const struct agent_record *previous;  /* the last result; empty at first */
    bool has_started;                     /* the discoveries have been matched to the caches */
    const char *clash;                    /* see lease_clash */
    int64_t patience_ms;
    int64_t now_ms; /* steady clock */

    /* Why an Instance cannot be written, or NULL. */
    const char *(*write_problem)(void *context, const char *key);

    /* Adds what other parts have to say about a Configuration. */
    void (*add_remarks)(void *context, struct discovery_report *report);
    void *context;
};

/* Adds a report for each source. Returns whether any device is in doubt, told or not: a change of
 * an Instance may then change the record. */
bool record_add_reports(const struct record_snapshot *snapshot, struct agent_record *record);
