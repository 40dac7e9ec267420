/* Work on Instances: queues those that a change bears on, builds a snapshot, asks instance_plan,
 * and makes the one write that it names. */
#pragma once

#include "controller/brokers/rollout.h"
#include "controller/dra/publisher.h"
#include "controller/liveness/agent_monitor.h"
#include "controller/runtime/reconciler.h"

struct instance_reconciler;

struct instance_reconciler_options {
    struct agent_monitor *agents;      /* borrowed */
    const struct publisher *publisher; /* likewise */
    int64_t default_grace_ms;

    /* An Instance of this Configuration has been looked at. */
    void (*planned)(void *context, const char *configuration_key);
    void *context;
};

/* It starts paused. */
struct instance_reconciler *
instance_reconciler_new(const struct reconciler_environment *environment,
                        const struct instance_reconciler_options *options);
void instance_reconciler_free(struct instance_reconciler *instances);
void instance_reconciler_set_paused(struct instance_reconciler *instances, bool is_paused);

void instance_enqueue(struct instance_reconciler *instances, const char *key);
void instance_enqueue_all(struct instance_reconciler *instances);
void instance_enqueue_in_grace(struct instance_reconciler *instances);
void instance_enqueue_on_node(struct instance_reconciler *instances, const char *node);

/* Adds the votes of the Configuration's Instances. They are valid until the loop runs again. */
void instance_reconciler_count_votes(const struct instance_reconciler *instances,
                                     const char *configuration_key, struct rollout *rollout);

/* To those that want one, in the order of their names. */
void instance_reconciler_give_turns(struct instance_reconciler *instances,
                                    const char *configuration_key, size_t turns);

/* A broker has become available, so a PodDisruptionBudget may allow what it has refused. */
void instance_reconciler_retry_evictions(struct instance_reconciler *instances,
                                         const char *configuration_key);

/* Adds a clause for each Instance whose status cannot be written. */
void instance_reconciler_list_stale(const struct instance_reconciler *instances,
                                    const char *configuration_key, struct strlist *clauses);
