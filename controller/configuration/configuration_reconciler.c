#include "controller/configuration/configuration_reconciler.h"

#include <stdlib.h>

#include "controller/brokers/broker_control.h"
#include "controller/configuration/configuration_plan.h"
#include "controller/status/write_targets.h"

#define CONCURRENCY 4
#define DELAY_MS 50
#define INSTANCES_PER_DELAY_MS 20

/* One for each cached Configuration. Times are on the steady clock. */
struct state {
    int64_t edited_ms;
    int64_t status_written_ms;
};

struct configuration_reconciler {
    struct informers *informers;
    const struct device_lists *lists;
    struct agent_monitor *agents;
    struct instance_reconciler *instances;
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

static struct configuration_plan make_plan(const struct configuration_reconciler *configurations,
                                           const struct configuration *configuration,
                                           const struct state *state, struct moment now)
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
    cleanup_configuration_plan struct configuration_plan plan =
        make_plan(configurations, configuration, state, now);

    instance_reconciler_advance_rollout(configurations->instances, key);
    workqueue_add_after(reconciler_queue(reconciler), key,
                        moment_delay_until(now, plan.recheck_ms));

    if (plan.action.verb != BROKER_DO_NOTHING) {
        broker_control_act(configurations->services, key, &configuration->object, &plan.action);
    } else if (plan.status_patch) {
        struct write write = { key, TARGET_STATUS, KUBE_MERGE_PATCH, .suffix = "/status",
                               .body = plan.status_patch };

        state->status_written_ms = now.steady_ms;
        reconciler_write(reconciler, write, &plan.events);
    } else {
        reconciler_rest(reconciler, key, configuration->akri_finalizers);
    }
}

struct configuration_reconciler *
configuration_reconciler_new(const struct reconciler_environment *environment,
                             struct agent_monitor *agents, struct instance_reconciler *instances)
{
    struct configuration_reconciler *configurations = NEW(struct configuration_reconciler);
    struct informers *informers = environment->informers;

    configurations->informers = informers;
    configurations->lists = environment->lists;
    configurations->agents = agents;
    configurations->instances = instances;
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
