#include <stdlib.h>
#include <string.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "controller/agents.h"
#include "controller/broker_writer.h"
#include "controller/policy/instance_plan.h"
#include "controller/reconcile.h"
#include "controller/takeover.h"
#include "controller/watches.h"

/* The arrays that a snapshot borrows. */
struct gathered {
    const struct broker **brokers;
    size_t broker_count;
    struct strlist node_names;
    struct node_view *nodes;
    size_t node_count;
};

static void gathered_done(struct gathered *gathered)
{
    free(gathered->brokers);
    free(gathered->nodes);
    strlist_done(&gathered->node_names);
}

static void gather_brokers(const struct controller *controller, const struct object *owner,
                           struct gathered *gathered)
{
    struct index_bucket owned = controller_brokers_of(controller, owner);

    for (size_t i = 0; i < owned.count; i++) {
        const struct broker *broker = owned.items[i];

        *ARRAY_APPEND(gathered->brokers, gathered->broker_count) = broker;
        if (broker->kind == BROKER_JOB && broker->owner == OWNED_BY_INSTANCE)
            gather_brokers(controller, &broker->object, gathered);
    }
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
    gather_brokers(controller, &instance->object, gathered);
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

    gather(controller, instance, &gathered);
    struct instance_snapshot snapshot = {
        .instance = instance,
        .memory = &state->memory,
        .configuration = configuration_of(controller, instance),
        .nodes = gathered.nodes,
        .node_count = gathered.node_count,
        .brokers = gathered.brokers,
        .broker_count = gathered.broker_count,
        .closed_nodes = controller->closed_nodes,
        .default_grace_ms = controller->settings->grace_ms,
        .settled_at_ms = controller->settled_at_ms,
        .most_agents_lost = agents_most_are_lost(controller->agents),
        .may_roll = state->has_roll_turn,
    };
    return instance_plan_compute(&snapshot, now);
}

static void on_configuration_read(void *context, const struct kube_reply *reply)
{
    struct task *task = context;
    struct controller *controller = task->controller;
    const struct instance *instance = (const struct instance *)task_object(task);

    if (!kube_succeeded(reply) && !kube_object_is_gone(reply)) {
        task_retry(task, reply);
        return;
    }
    if (!instance) {
        task_continue(task);
        return;
    }
    if (kube_succeeded(reply))
        cache_offer(controller_cache(controller, WATCHED_CONFIGURATIONS), reply->body);

    const struct configuration *cached = configuration_of(controller, instance);
    const char *uid = json_text_at(reply->body, "metadata", "uid");
    if (!text_equal(cached ? cached->object.uid : NULL, uid)) {
        task_retry(task, &(struct kube_reply){ KUBE_CONFLICT, NULL, "the cache is late" });
        return;
    }

    struct instance_state *state = table_get(&controller->instance_states, task->key);
    state->memory.configuration_checked = true;
    task_continue(task);
}

static void check_configuration(struct task *task, const struct instance *instance)
{
    const char *name = instance_configuration_name(instance);

    /* An empty name would read the whole list. No Configuration can be called "-". */
    cleanup_free char *path =
        resource_path(&configuration_resource, instance->object.namespace, name[0] ? name : "-");
    task_send(task, KUBE_GET, path, NULL, on_configuration_read);
}

static void on_deleted(void *context, const struct kube_reply *reply)
{
    struct task *task = context;
    struct controller *controller = task->controller;
    struct cache *instances = controller_cache(controller, WATCHED_INSTANCES);
    const struct configuration *configuration =
        cache_get(controller_cache(controller, WATCHED_CONFIGURATIONS), task->configuration_key);

    if (!kube_succeeded(reply) && !kube_object_is_gone(reply)) {
        task_retry(task, reply);
        return;
    }

    if (kube_succeeded(reply) && configuration)
        controller_announce(
            controller, (struct event_subject){ &configuration_resource, &configuration->object },
            &task->notices);
    else if (kube_succeeded(reply))
        log_info("deleted an Instance that had no Configuration", "instance", task->key);

    if (json_at(reply->body, "metadata", "deletionTimestamp"))
        cache_offer(instances, reply->body);
    else
        cache_forget(instances, task->key, task->uid);
    task_continue(task);
}

static void delete_instance(struct task *task, const struct instance *instance,
                            const struct json *options)
{
    cleanup_free char *path =
        resource_path(&instance_resource, instance->object.namespace, instance->object.name);

    task->configuration_key = xstrdup(instance->configuration_key);
    task_send(task, KUBE_DELETE, path, options, on_deleted);
}

static void carry_out(struct task *task, const struct instance *instance,
                      struct instance_plan *plan)
{
    task->notices = plan->notices;
    plan->notices = (struct notices){ 0 };

    if (plan->step == INSTANCE_CHECK_CONFIGURATION)
        check_configuration(task, instance);
    else if (plan->step == INSTANCE_ACT_ON_BROKER)
        broker_write(task, &plan->action);
    else if (plan->step == INSTANCE_WRITE_STATUS)
        task_patch(task, KUBE_MERGE_PATCH, "/status", plan->body);
    else if (plan->step == INSTANCE_PATCH_MEMBERS)
        task_patch(task, KUBE_JSON_PATCH, "", plan->body);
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

    state->is_planned = true;
    state->has_roll_turn = false;
    state->blocks_roll = plan.blocks_roll;
    state->wants_roll_turn = plan.wants_roll_turn;
    queue_configuration(controller, instance->configuration_key);

    if (plan.step != INSTANCE_REST) {
        carry_out(task_new(controller, WATCHED_INSTANCES, key), instance, &plan);
        return;
    }
    if (instance->object.excess)
        log_warn("Instance is left alone", "instance", key, "cause", instance->object.excess);
    workqueue_add_after(queue, key, moment_delay_until(now, plan.recheck_ms));
    if (!takeover_remove_finalizers(controller, WATCHED_INSTANCES, key, instance->akri_finalizers))
        workqueue_done(queue, key);
}
