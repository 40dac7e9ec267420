/* The Started condition: what the agents say about a Configuration's discovery. */
#pragma once

#include "common/model/configuration.h"
#include "controller/liveness/views.h"
#include "controller/status/condition_builder.h"

bool agent_is_selected(const struct configuration *configuration, const struct agent_view *agent);

/* Whether agents have yet to answer the Configuration as it is now. */
bool started_awaits_reports(const struct configuration *configuration, struct fleet fleet);

/* seen_instances is the number of Instances that have a healthy node. While the last edit
 * is_recent, to wait for the agents is no fault. */
void started_add_condition(const struct condition_builder *builder,
                           const struct configuration *configuration, struct fleet fleet,
                           size_t seen_instances, bool is_recent);

/* What live agents say is broken although discovery has started, with the reason for Ready; NULL if
 * nothing is. The caller owns the result. */
char *started_describe_faults(const struct configuration *configuration, struct fleet fleet,
                              const char **ret_reason);
