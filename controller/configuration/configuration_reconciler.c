#include "controller/configuration/configuration_reconciler.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "controller/brokers/broker_control.h"
#include "controller/configuration/configuration_plan.h"
#include "controller/status/write_targets.h"

#define CONCURRENCY 4
#define DELAY_MS 50
/* A run looks at each Instance, so a large Configuration gets fewer. */
#define INSTANCES_PER_DELAY_MS 8

/* One for each cached Configuration. Times are on the steady clock. */
struct state {
    int64_t edited_ms;
    int64_t status_written_ms;
    int64_t roll_began_wall_ms; /* 0 while none is going */
    bool roll_began_with_edit;
    size_t unavailable; /* brokers, as of the last count of the votes */
};

struct configuration_reconciler {
    struct informers *informers;
    const struct device_lists *lists;
    struct agent_monitor *agents;
    struct instance_reconciler *instances;
    struct workloads *workloads;
    const struct publisher *publisher;
    struct reconciler *reconciler;
    struct broker_control *services;
    struct table states;
};

void configuration_enqueue(struct configuration_reconciler *configurations, const char *key)
{
    size_t count = informers_find(configurations->informers, INSTANCES_BY_CONFIGURATION, key).count;

    if (table_get(&configurations->states, key))
        workqueue_add_after(reconciler_queue(configurations->reconciler), key,
                            DELAY_MS + (int64_t)(count / INSTANCES_PER_DELAY_MS));
}

void configuration_enqueue_all(struct configuration_reconciler *configurations)
{
    TABLE_FOREACH(entry, &configurations->states)
        configuration_enqueue(configurations, table_key(entry));
}

static void on_service(void *configurations, const char *key)
{
    configuration_enqueue(configurations, key);
}

static void end_roll(struct state *state)
{
    state->roll_began_wall_ms = 0;
    state->roll_began_with_edit = false;
}

/* Brokers that are not Ready are replaced at once, so no vote need ever tell of the edit. */
static void follow_roll(struct state *state, const struct configuration *old,
                        const struct configuration *new)
{
    const struct condition *stored =
        conditions_find(&new->status.conditions, CONDITION_BROKERS_UPDATED);
    const struct condition *earlier =
        old ? conditions_find(&old->status.conditions, CONDITION_BROKERS_UPDATED) : NULL;
    bool was_going = earlier && earlier->status == CONDITION_FALSE;
    bool is_going = stored && stored->status == CONDITION_FALSE;

    if (old &&
        broker_note_differs(configuration_broker_hash(old), configuration_broker_hash(new))) {
        state->roll_began_wall_ms = clock_wall_ms();
        state->roll_began_with_edit = true;
    } else if (is_going && !was_going && state->roll_began_wall_ms == 0) {
        state->roll_began_wall_ms = stored->transition_ms;
    } else if (was_going && !is_going && stored &&
               stored->observed_generation == new->object.generation) {
        end_roll(state);
    }
}

static void on_configuration(void *context, const struct object *before, const struct object *after)
{
    struct configuration_reconciler *configurations = context;
    const char *key = after ? after->key : before->key;

    if (!before)
        table_put(&configurations->states, key, NEW(struct state));

    if (configuration_spec_changed((const struct configuration *)before,
                                   (const struct configuration *)after)) {
        struct state *state = table_get(&configurations->states, key);

        state->edited_ms = clock_steady_ms();
        broker_control_forgive(configurations->services, key);
    }

    if (after) {
        follow_roll(table_get(&configurations->states, key), (const struct configuration *)before,
                    (const struct configuration *)after);
        configuration_enqueue(configurations, key);
    } else {
        free(table_remove(&configurations->states, key));
        broker_control_forget(configurations->services, key);
    }
}

static void on_instance(void *context, const struct object *before, const struct object *after)
{
    if (before)
        configuration_enqueue(context, ((const struct instance *)before)->configuration_key);
    if (after)
        configuration_enqueue(context, ((const struct instance *)after)->configuration_key);
}

static struct rollout advance_rollout(const struct configuration_reconciler *configurations,
                                      const struct configuration *configuration,
                                      struct state *state, struct moment now)
{
    const char *key = configuration->object.key;
    struct rollout rollout = { configuration->rollout, state->roll_began_wall_ms,
                               state->roll_began_with_edit };

    instance_reconciler_count_votes(configurations->instances, key, &rollout);
    if (rollout.lacks_votes)
        return rollout;

    if (!rollout_is_going(&rollout))
        end_roll(state);
    else if (state->roll_began_wall_ms == 0)
        state->roll_began_wall_ms = now.wall_ms;

    if (rollout.counts.backing_off > 0 && rollout.counts.unavailable < state->unavailable)
        instance_reconciler_retry_evictions(configurations->instances, key);
    state->unavailable = rollout.counts.unavailable;
    if (rollout.waiting > 0 && rollout_free_turns(&rollout) > 0)
        instance_reconciler_give_turns(configurations->instances, key,
                                       rollout_free_turns(&rollout));
    return rollout;
}

static struct configuration_plan make_plan(const struct configuration_reconciler *configurations,
                                           const struct configuration *configuration,
                                           const struct state *state, const struct rollout *rollout,
                                           struct moment now)
{
    const char *key = configuration->object.key;
    struct index_bucket instances =
        informers_find(configurations->informers, INSTANCES_BY_CONFIGURATION, key);
    cleanup_owned_brokers struct owned_brokers services =
        broker_control_find(configurations->services, &configuration->object);
    size_t agent_count = 0;
    cleanup_free struct agent_view *agents =
        agent_monitor_fleet(configurations->agents, &agent_count);
    cleanup_strlist struct strlist stale = { 0 };
    CLEANUP(stranded_pods_done)
    struct stranded_pods stranded = workloads_list_stranded(configurations->workloads, key);

    instance_reconciler_list_stale(configurations->instances, key, &stale);
    struct configuration_snapshot snapshot = {
        .configuration = configuration,
        .listed = device_lists_get(configurations->lists, configuration),
        .fleet = { agents, agent_count },
        .instances = (const struct instance *const *)instances.items,
        .instance_count = instances.count,
        .services = services.items,
        .service_count = services.count,
        .context = &services.context,
        .rollout = rollout,
        .dra = publisher_standing(configurations->publisher, configuration, NULL),
        .stranded = stranded,
        .stale_instances = stale,
        .edited_ms = state->edited_ms,
        .status_written_ms = state->status_written_ms,
    };
    return configuration_plan_compute(&snapshot, now);
}

static void reconcile(void *context, const char *key)
{
    struct configuration_reconciler *configurations = context;
    struct reconciler *reconciler = configurations->reconciler;
    const struct configuration *configuration =
        informers_get(configurations->informers, WATCHED_CONFIGURATIONS, key);

    if (!configuration) {
        workqueue_done(reconciler_queue(reconciler), key);
        return;
    }

    struct state *state = table_get(&configurations->states, key);
    struct moment now = moment_now();
    struct rollout rollout = advance_rollout(configurations, configuration, state, now);
    cleanup_configuration_plan struct configuration_plan plan =
        make_plan(configurations, configuration, state, &rollout, now);

    workqueue_add_after(reconciler_queue(reconciler), key,
                        moment_delay_until(now, plan.recheck_ms));

    if (plan.action.verb != BROKER_DO_NOTHING) {
        broker_control_act(configurations->services, key, &configuration->object, &plan.action);
    } else if (plan.status_patch) {
        struct write write = { key, TARGET_STATUS, KUBE_MERGE_PATCH, .suffix = "/status",
                               .body = plan.status_patch };

        state->status_written_ms = now.steady_ms;
        reconciler_write(reconciler, write, &plan.events);
    } else if (plan.rebalance_patch) {
        reconciler_write(
            reconciler,
            (struct write){ key, TARGET_REBALANCE, KUBE_JSON_PATCH, .body = plan.rebalance_patch },
            &plan.events);
    } else {
        reconciler_rest(reconciler, key, configuration->akri_finalizers);
    }
}

struct configuration_reconciler *
configuration_reconciler_new(const struct reconciler_environment *environment,
                             const struct configuration_sources *sources)
{
    struct configuration_reconciler *configurations = NEW(struct configuration_reconciler);
    struct informers *informers = environment->informers;

    configurations->informers = informers;
    configurations->lists = environment->lists;
    configurations->agents = sources->agents;
    configurations->instances = sources->instances;
    configurations->workloads = sources->workloads;
    configurations->publisher = sources->publisher;
    configurations->reconciler =
        reconciler_new(environment, WATCHED_CONFIGURATIONS, CONCURRENCY, reconcile, configurations);
    configurations->services =
        broker_control_new(environment, configurations->reconciler, OWNED_BY_CONFIGURATION,
                           on_service, configurations);

    informers_observe(informers, WATCHED_CONFIGURATIONS, on_configuration, configurations);
    informers_observe(informers, WATCHED_INSTANCES, on_instance, configurations);
    return configurations;
}

void configuration_reconciler_free(struct configuration_reconciler *configurations)
{
    broker_control_free(configurations->services);
    reconciler_free(configurations->reconciler);
    table_done(&configurations->states, free);
    free(configurations);
}

void configuration_reconciler_set_paused(struct configuration_reconciler *configurations,
                                         bool is_paused)
{
    workqueue_set_paused(reconciler_queue(configurations->reconciler), is_paused);
}
