#include "controller/agents.h"
#include "controller/broker_writer.h"
#include "controller/policy/configuration_plan.h"
#include "controller/reconcile.h"
#include "controller/roll.h"
#include "controller/takeover.h"

static struct configuration_plan make_plan(const struct controller *controller,
                                           const struct configuration *configuration,
                                           const struct configuration_state *state,
                                           struct moment now)
{
    struct index_bucket instances =
        index_get(&controller->instances_by_configuration, configuration->object.key);
    struct index_bucket services = controller_brokers_of(controller, &configuration->object);
    size_t agent_count = 0;
    cleanup_free struct agent_view *agents = agents_fleet(controller->agents, &agent_count);
    struct configuration_snapshot snapshot = {
        .configuration = configuration,
        .fleet = { agents, agent_count },
        .instances = (const struct instance *const *)instances.items,
        .instance_count = instances.count,
        .services = (const struct broker *const *)services.items,
        .service_count = services.count,
        .attempts = &state->attempts,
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
        task->notices = plan.notices;
        plan.notices = (struct notices){ 0 };
        task_patch(task, KUBE_MERGE_PATCH, "/status", plan.status_patch);
    } else {
        workqueue_add_after(queue, key, moment_delay_until(now, plan.recheck_ms));
        if (!takeover_remove_finalizers(controller, WATCHED_CONFIGURATIONS, key,
                                        configuration->akri_finalizers))
            workqueue_done(queue, key);
    }
}
