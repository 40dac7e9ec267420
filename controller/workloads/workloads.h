/* Follows users' own Pods whose device is lost or has changed: tells them, and evicts them where
 * the Configuration asks for that. It watches no Pod, and reads only those that an agent names. */
#pragma once

#include "common/model/stranded_pod.h"
#include "controller/liveness/agent_monitor.h"
#include "controller/runtime/reconciler.h"

struct workloads;

/* It starts paused. `changed` gets the key of a Configuration whose stranded Pods may have. */
struct workloads *workloads_new(const struct reconciler_environment *environment,
                                const struct agent_monitor *agents,
                                void (*changed)(void *context, const char *configuration_key),
                                void *context);
void workloads_free(struct workloads *workloads);

/* On resuming it takes up what the Instances and the Configurations' statuses tell. */
void workloads_set_paused(struct workloads *workloads, bool is_paused);

/* Sorted and bounded. The caller owns the result. */
struct stranded_pods workloads_list_stranded(const struct workloads *workloads,
                                             const char *configuration_key);
