/* Work on Configurations: their Service, their status, and whose turn it is in a rollout. */
#pragma once

#include "controller/instance/instance_reconciler.h"
#include "controller/workloads/workloads.h"

struct configuration_reconciler;

/* The parts that it asks. All are borrowed. */
struct configuration_sources {
    struct agent_monitor *agents;
    struct instance_reconciler *instances;
    struct workloads *workloads;
    const struct publisher *publisher;
};

/* It starts paused. */
struct configuration_reconciler *
configuration_reconciler_new(const struct reconciler_environment *environment,
                             const struct configuration_sources *sources);
void configuration_reconciler_free(struct configuration_reconciler *configurations);
void configuration_reconciler_set_paused(struct configuration_reconciler *configurations,
                                         bool is_paused);

/* With a short delay, because each look at a Configuration visits all its Instances. */
void configuration_enqueue(struct configuration_reconciler *configurations, const char *key);
void configuration_enqueue_all(struct configuration_reconciler *configurations);
