#include "controller/brokers/broker_control.h"
#include "controller/brokers/rollout.h"
#include "controller/configuration/configuration_plan.h"
#include "controller/liveness/agent_monitor.h"
#include "controller/reconcile.h"
#include "controller/runtime/takeover.h"

static void list_stale(const struct controller *controller, struct index_bucket instances,
                       struct strlist *clauses)
{
    for (size_t i = 0; i < instances.count; i++) {
        const struct object *instance = instances.items[i];
        const struct instance_state *state = table_get(&controller->instance_states, instance->key);
        const struct write_history *writes =
            state->status_is_due ? writer_history(controller->instance_writer, instance->key)
                                 : NULL;
        const char *refusal = write_history_get(writes, TARGET_STATUS)->refusal;

        if (refusal)
            strlist_addf(clauses, "cannot write the status of Instance %s: %s", instance->name,
                         refusal);
    }
    strlist_sort(clauses);
}

static struct configuration_plan make_plan(const struct controller *controller,
                                           const struct configuration *configuration,
                                           const struct configuration_state *state,
                                           struct moment now)
{
    struct index_bucket instances =
        index_get(&controller->instances_by_configuration, configuration->object.key);
    cleanup_free const struct broker **services = NULL;
    size_t service_count = 0;
    struct broker_context context = {
        .backoff = &state->backoff,
        .writes = writer_history(controller->configuration_writer, configuration->object.key),
    };

    controller_gather_brokers(controller, &configuration->object, OWNED_BY_CONFIGURATION, &services,
                              &service_count, &context);
    cleanup_free const struct broker **leftovers = context.leftovers;
    cleanup_strlist struct strlist stale = { 0 };
    list_stale(controller, instances, &stale);
    size_t agent_count = 0;
    cleanup_free struct agent_view *agents = agents_fleet(controller->agents, &agent_count);
    struct configuration_snapshot snapshot = {
        .configuration = configuration,
        .fleet = { agents, agent_count },
        .instances = (const struct instance *const *)instances.items,
        .instance_count = instances.count,
        .services = services,
        .service_count = service_count,
        .context = &context,
        .stale_instances = stale,
        .edited_ms = state->edited_ms,
        .status_written_ms = state->status_written_ms,
    };

    return configuration_plan_compute(&snapshot, now);
}

void reconcile_configuration(void *context, const char *key)
{
    struct controller *controller = context;
    struct workqueue *queue = controller->configuration_queue;

    if (!controller_may_work(controller, queue, key))
        return;

    const struct configuration *configuration =
        cache_get(controller_cache(controller, WATCHED_CONFIGURATIONS), key);
    struct configuration_state *state = table_get(&controller->configuration_states, key);
    if (!configuration) {
        workqueue_done(queue, key);
        return;
    }

    struct moment now = controller_now();
    cleanup_configuration_plan struct configuration_plan plan =
        make_plan(controller, configuration, state, now);
    roll_advance(controller, key);

    if (plan.action.verb != BROKER_DO_NOTHING) {
        broker_write(task_new(controller, WATCHED_CONFIGURATIONS, key), &plan.action);
    } else if (plan.status_patch) {
        struct task *task = task_new(controller, WATCHED_CONFIGURATIONS, key);

        state->status_written_ms = now.steady_ms;
        task->events = plan.events;
        plan.events = (struct pending_events){ 0 };
        task_patch(task, TARGET_STATUS, KUBE_MERGE_PATCH, "/status", plan.status_patch);
    } else {
        workqueue_add_after(queue, key, moment_delay_until(now, plan.recheck_ms));
        if (!takeover_remove_finalizers(controller, WATCHED_CONFIGURATIONS, key,
                                        configuration->akri_finalizers))
            workqueue_done(queue, key);
    }
}
