/* The Started condition: what the agents say about a Configuration's discovery. */
#pragma once

#include "common/model/agent_lease.h"
#include "common/model/configuration.h"
#include "common/model/node.h"
#include "controller/status/condition_builder.h"
#include "controller/status/events.h"

struct agent_view {
    const struct node *node;
    const struct agent_lease *lease;
    bool is_lost;
    bool was_heard; /* we have seen it renew */
};

struct fleet {
    const struct agent_view *agents; /* those whose Node exists, sorted by name */
    size_t count;
};

/* Whether agents have yet to answer the Configuration as it is now. */
bool started_awaits_reports(const struct configuration *configuration, struct fleet fleet);

/* seen_instances is the number of Instances that have a healthy node. */
void started_add_condition(const struct condition_builder *builder,
                           const struct configuration *configuration, struct fleet fleet,
                           size_t seen_instances);

/* What live agents say is broken although their discovery runs, with the reason for Ready; NULL if
 * nothing is. The caller owns the result. */
char *started_describe_faults(const struct configuration *configuration, struct fleet fleet,
                              const char **ret_reason);
