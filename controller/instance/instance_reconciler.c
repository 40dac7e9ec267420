#include <stdlib.h>
#include <string.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "controller/brokers/broker_control.h"
#include "controller/instance/instance_plan.h"
#include "controller/liveness/agent_monitor.h"
#include "controller/reconcile.h"
#include "controller/runtime/informers.h"
#include "controller/runtime/takeover.h"

/* The arrays that a snapshot borrows. */
struct gathered {
    const struct broker **brokers;
    size_t broker_count;
    struct broker_context context;
    struct strlist node_names;
    struct node_view *nodes;
    size_t node_count;
};

static void gathered_done(struct gathered *gathered)
{
    free(gathered->brokers);
    free(gathered->context.leftovers);
    free(gathered->nodes);
    strlist_done(&gathered->node_names);
}

static int compare_names(const void *a, const void *b)
{
    const struct broker *const *left = a;
    const struct broker *const *right = b;

    return strcmp((*left)->object.name, (*right)->object.name);
}

static void gather(const struct controller *controller, const struct instance *instance,
                   struct gathered *gathered)
{
    controller_gather_brokers(controller, &instance->object, OWNED_BY_INSTANCE, &gathered->brokers,
                              &gathered->broker_count, &gathered->context);
    ARRAY_SORT(gathered->brokers, gathered->broker_count, compare_names);

    instance_involved_nodes(instance, &gathered->node_names);
    for (size_t i = 0; i < gathered->broker_count; i++) {
        if (gathered->brokers[i]->node)
            strlist_add_once(&gathered->node_names, gathered->brokers[i]->node);
    }
    for (size_t i = 0; i < gathered->node_names.count; i++)
        *ARRAY_APPEND(gathered->nodes, gathered->node_count) =
            agents_view(controller->agents, gathered->node_names.items[i]);
}

static const struct configuration *configuration_of(const struct controller *controller,
                                                    const struct instance *instance)
{
    return cache_get(controller_cache(controller, WATCHED_CONFIGURATIONS),
                     instance->configuration_key);
}

static struct instance_plan make_plan(const struct controller *controller,
                                      const struct instance *instance,
                                      const struct instance_state *state, struct moment now)
{
    CLEANUP(gathered_done) struct gathered gathered = { 0 };
    const struct configuration_state *shared =
        table_get(&controller->configuration_states, instance->configuration_key);

    gather(controller, instance, &gathered);
    gathered.context.backoff = &state->memory.backoff;
    gathered.context.writes = writer_history(controller->instance_writer, instance->object.key);
    struct instance_snapshot snapshot = {
        .instance = instance,
        .memory = &state->memory,
        .configuration = configuration_of(controller, instance),
        .nodes = gathered.nodes,
        .node_count = gathered.node_count,
        .brokers = gathered.brokers,
        .broker_count = gathered.broker_count,
        .context = gathered.context,
        .admission = shared ? shared->admission : (struct admission){ 0 },
        .closed_nodes = controller->closed_nodes,
        .default_grace_ms = controller->settings->grace_ms,
        .settled_at_ms = controller->settled_at_ms,
        .most_agents_lost = agents_most_are_lost(controller->agents),
        .has_rollout_turn = state->has_rollout_turn,
    };
    return instance_plan_compute(&snapshot, now);
}

static void on_configuration_read(void *context, const struct write_result *result)
{
    struct task *task = context;
    struct controller *controller = task->controller;
    const struct instance *instance = (const struct instance *)task_object(task);
    struct write_result judged = *result;

    if (instance && result->outcome == WRITE_SUCCEEDED) {
        const struct configuration *cached = configuration_of(controller, instance);
        const char *uid = json_text_at(result->reply->body, "metadata", "uid");
        struct instance_state *state = table_get(&controller->instance_states, task->key);

        state->memory.configuration_checked = text_equal(cached ? cached->object.uid : NULL, uid);
        if (!state->memory.configuration_checked)
            judged.outcome = WRITE_INTERRUPTED;
    }
    task_end(task, &judged);
}

static void check_configuration(struct task *task, const struct instance *instance)
{
    /* An empty name would read the whole list. No Configuration can be called "-". */
    task_send(task, (struct write){
                        .verb = KUBE_GET,
                        .resource = &configuration_resource,
                        .namespace = instance->object.namespace,
                        .name = text_or(instance_configuration_name(instance), "-"),
                        .cache = controller_cache(task->controller, WATCHED_CONFIGURATIONS),
                        .done = on_configuration_read,
                    });
}

/* A failure is an answer too, or the status would wait for a webhook that hangs. */
static void on_dry_run(void *context, const struct write_result *result)
{
    struct task *task = context;
    struct configuration_state *state =
        table_get(&task->controller->configuration_states, task->configuration_key);

    if (state && task_object(task)) {
        json_free(state->admission.pod_spec);
        state->admission = (struct admission){
            .generation = task->generation,
            .asked_ms = clock_steady_ms(),
            .pod_spec = json_copy(json_get(result->reply->body, "spec")),
        };
    }
    task_end(task, result);
}

static void check_admission(struct task *task, const struct instance *instance,
                            const struct json *pod)
{
    task->generation = configuration_of(task->controller, instance)->object.generation;
    task_send(task, (struct write){
                        .verb = KUBE_CREATE,
                        .resource = &broker_resources[BROKER_POD],
                        .namespace = instance->object.namespace,
                        .suffix = "?dryRun=All",
                        .body = pod,
                        .done = on_dry_run,
                    });
}

static void on_deleted(void *context, const struct write_result *result)
{
    struct task *task = context;
    struct controller *controller = task->controller;
    const struct configuration *configuration =
        cache_get(controller_cache(controller, WATCHED_CONFIGURATIONS), task->configuration_key);

    if (kube_succeeded(result->reply) && configuration)
        controller_announce(
            controller, (struct event_subject){ &configuration_resource, &configuration->object },
            &task->events);
    else if (kube_succeeded(result->reply))
        log_info("deleted an Instance that had no Configuration", "instance", task->key);
    task_end(task, result);
}

static void delete_instance(struct task *task, const struct instance *instance,
                            const struct json *options)
{
    task_send(task, (struct write){
                        .target = TARGET_DELETE,
                        .verb = KUBE_DELETE,
                        .resource = &instance_resource,
                        .object = &instance->object,
                        .body = options,
                        .cache = controller_cache(task->controller, WATCHED_INSTANCES),
                        .done = on_deleted,
                    });
}

static void carry_out(struct task *task, const struct instance *instance,
                      struct instance_plan *plan)
{
    task->configuration_key = xstrdup(instance->configuration_key);
    task->events = plan->events;
    plan->events = (struct pending_events){ 0 };

    if (plan->step == INSTANCE_CHECK_CONFIGURATION)
        check_configuration(task, instance);
    else if (plan->step == INSTANCE_CHECK_ADMISSION)
        check_admission(task, instance, plan->body);
    else if (plan->step == INSTANCE_ACT_ON_BROKER)
        broker_write(task, &plan->action);
    else if (plan->step == INSTANCE_WRITE_STATUS)
        task_patch(task, TARGET_STATUS, KUBE_MERGE_PATCH, "/status", plan->body);
    else if (plan->step == INSTANCE_PATCH_MEMBERS)
        task_patch(task, TARGET_MEMBERS, KUBE_JSON_PATCH, "", plan->body);
    else
        delete_instance(task, instance, plan->body);
}

void reconcile_instance(void *context, const char *key)
{
    struct controller *controller = context;
    struct workqueue *queue = controller->instance_queue;

    if (!controller_may_work(controller, queue, key))
        return;

    const struct instance *instance =
        cache_get(controller_cache(controller, WATCHED_INSTANCES), key);
    struct instance_state *state = table_get(&controller->instance_states, key);
    if (!instance) {
        workqueue_done(queue, key);
        return;
    }

    struct moment now = controller_now();
    cleanup_instance_plan struct instance_plan plan = make_plan(controller, instance, state, now);

    state->status_is_due = plan.step == INSTANCE_WRITE_STATUS;
    state->is_planned = true;
    state->has_rollout_turn = false;
    state->blocks_rollout = plan.blocks_rollout;
    state->wants_rollout_turn = plan.wants_rollout_turn;
    queue_configuration(controller, instance->configuration_key);
    workqueue_add_after(queue, key, moment_delay_until(now, plan.recheck_ms));

    if (plan.step != INSTANCE_REST) {
        carry_out(task_new(controller, WATCHED_INSTANCES, key), instance, &plan);
        return;
    }
    if (instance->object.excess)
        log_warn("Instance is left alone", "instance", key, "cause", instance->object.excess);
    if (!takeover_remove_finalizers(controller, WATCHED_INSTANCES, key, instance->akri_finalizers))
        workqueue_done(queue, key);
}
