#include "controller/runtime/informers.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "common/model/names.h"
#include "common/model/slots.h"
#include "controller/annotation_warnings.h"
#include "controller/brokers/broker_plan.h"
#include "controller/liveness/agent_monitor.h"

#define CONFIGURATION_DELAY_MS 50
#define INSTANCES_PER_DELAY_MS 20

/* One controller is no herd, and everything waits for it. */
#define MAX_WATCH_BACKOFF_MS (5 * SECOND_MS)

static void queue_with(struct controller *controller, const char *key,
                       void (*add)(struct workqueue *, const char *))
{
    struct instance_state *state = table_get(&controller->instance_states, key);

    if (!state)
        return;

    state->is_planned = false;
    add(controller->instance_queue, key);
}

void queue_instance(struct controller *controller, const char *key)
{
    queue_with(controller, key, workqueue_add);
}

static void queue_one_of_many(struct controller *controller, const char *key)
{
    queue_with(controller, key, workqueue_add_bulk);
}

void queue_instances_of_node(struct controller *controller, const char *node)
{
    struct index_bucket instances = index_get(&controller->instances_by_node, node);

    for (size_t i = 0; i < instances.count; i++) {
        const struct object *instance = instances.items[i];
        queue_one_of_many(controller, instance->key);
    }
}

void queue_instances_in_grace(struct controller *controller)
{
    TABLE_FOREACH(entry, cache_objects(controller_cache(controller, WATCHED_INSTANCES))) {
        const struct instance *instance = table_value(entry);

        if (instance->status.grace_period_count > 0)
            queue_one_of_many(controller, instance->object.key);
    }
}

void queue_configuration(struct controller *controller, const char *key)
{
    size_t instances = index_get(&controller->instances_by_configuration, key).count;

    if (table_get(&controller->configuration_states, key))
        workqueue_add_after(controller->configuration_queue, key,
                            CONFIGURATION_DELAY_MS + (int64_t)(instances / INSTANCES_PER_DELAY_MS));
}

void queue_all_configurations(struct controller *controller)
{
    TABLE_FOREACH(entry, &controller->configuration_states)
        queue_configuration(controller, table_key(entry));
}

void queue_everything(struct controller *controller)
{
    TABLE_FOREACH(entry, &controller->instance_states)
        queue_one_of_many(controller, table_key(entry));
    queue_all_configurations(controller);
}

static void instance_state_free(void *value)
{
    struct instance_state *state = value;

    instance_memory_done(&state->memory);
    free(state);
}

static void configuration_state_free(void *value)
{
    struct configuration_state *state = value;

    broker_backoff_done(&state->backoff);
    json_free(state->admission.pod_spec);
    free(state);
}

static bool has_just_reported(const struct instance *old, const struct instance *new,
                              const char *node)
{
    return strlist_contains(&new->status.healthy_nodes, node) &&
           (!old || !strlist_contains(&old->status.healthy_nodes, node));
}

static bool has_just_claimed(const struct instance *old, const struct instance *new,
                             const char *node)
{
    for (size_t i = 0; old && i < new->device_usage.count; i++) {
        const struct strmap_entry *slot = &new->device_usage.entries[i];

        if (text_equal(slot_holder_node(slot->value), node) &&
            !text_equal(strmap_get(&old->device_usage, slot->key), slot->value))
            return true;
    }
    return false;
}

static void index_instance(struct controller *controller, const struct instance *old,
                           const struct instance *new)
{
    cleanup_strlist struct strlist before = { 0 };
    cleanup_strlist struct strlist after = { 0 };

    instance_involved_nodes(old, &before);
    instance_involved_nodes(new, &after);

    if (new)
        index_add(&controller->instances_by_configuration, new->configuration_key, new);
    for (size_t i = 0; new &&i < after.count; i++) {
        const char *node = after.items[i];

        index_add(&controller->instances_by_node, node, new);
        if (!strlist_contains(&before, node) || has_just_reported(old, new, node) ||
            has_just_claimed(old, new, node))
            agents_saw_activity(controller->agents, node);
    }

    if (old)
        index_remove(&controller->instances_by_configuration, old->configuration_key, old);
    for (size_t i = 0; i < before.count; i++) {
        index_remove(&controller->instances_by_node, before.items[i], old);
        if (index_get(&controller->instances_by_node, before.items[i]).count == 0)
            agents_review(controller->agents, before.items[i]);
    }
}

static void on_instance(void *context, const struct object *before, const struct object *after)
{
    struct controller *controller = context;
    const struct instance *old = (const struct instance *)before;
    const struct instance *new = (const struct instance *)after;

    index_instance(controller, old, new);
    if (old)
        queue_configuration(controller, old->configuration_key);
    if (old && !new) {
        instance_state_free(table_remove(&controller->instance_states, before->key));
        writer_forget(controller->instance_writer, before->key, NULL);
    }
    if (!new)
        return;

    if (!old)
        table_put(&controller->instance_states, after->key, NEW(struct instance_state));
    struct instance_state *state = table_get(&controller->instance_states, after->key);
    annotations_review(controller, (struct event_subject){ &instance_resource, after },
                       old ? old->maintenance.problem : NULL, new->maintenance.problem);
    instance_memory_observe(&state->memory, old, new, controller_now());
    queue_instance(controller, after->key);
    queue_configuration(controller, new->configuration_key);
}

static void on_spec_edited(struct controller *controller, const char *key,
                           const struct configuration *old)
{
    struct index_bucket instances = index_get(&controller->instances_by_configuration, key);

    for (size_t i = 0; i < instances.count; i++) {
        const struct instance *instance = instances.items[i];
        struct instance_state *state =
            table_get(&controller->instance_states, instance->object.key);

        /* What the cache says after it has held the owner is later than the Instance. */
        if (instance->owner_is_configuration && instance_belongs_to(instance, old))
            state->memory.configuration_checked = true;

        state->memory.edited_ms = clock_steady_ms();

        /* The edit may be the cure, so nothing waits out its back-off. */
        broker_backoff_done(&state->memory.backoff);
        writer_forget(controller->instance_writer, instance->object.key, NULL);
        instance_memory_forget_unschedulable(&state->memory);
        queue_one_of_many(controller, instance->object.key);
    }
}

static void on_configuration(void *context, const struct object *before, const struct object *after)
{
    struct controller *controller = context;
    const struct configuration *old = (const struct configuration *)before;
    const struct configuration *new = (const struct configuration *)after;
    const char *key = after ? after->key : before->key;

    if (!old)
        table_put(&controller->configuration_states, key, NEW(struct configuration_state));

    if (configuration_spec_changed(old, new)) {
        struct configuration_state *state = table_get(&controller->configuration_states, key);

        state->edited_ms = clock_steady_ms();
        broker_backoff_done(&state->backoff);
        writer_forget(controller->configuration_writer, key, NULL);
        on_spec_edited(controller, key, old);
    }

    if (new)
        queue_configuration(controller, key);
    else
        configuration_state_free(table_remove(&controller->configuration_states, key));
}

static void note_broker_change(struct broker_backoff *backoff, struct writer *writer,
                               const struct object *owner, const struct broker *old,
                               const struct broker *new)
{
    const struct broker *broker = new ? new : old;
    bool is_owned = text_equal(broker->owner_uid, owner->uid);
    bool was_lost = is_owned && broker_backoff_observe(backoff, old, new, clock_steady_ms());
    bool frees_name = !is_owned && !new;

    if (frees_name)
        broker_backoff_note_namesake(backoff, broker->object.name, NAMESAKE_NONE);

    /* A loss has a back-off of its own. */
    if (was_lost || frees_name) {
        cleanup_free char *target =
            broker_write_target(BROKER_CREATE, broker->kind, broker->object.name);
        writer_forget(writer, owner->key, target);
    }
}

/* Tells whoever has the name of the broker's owner: it may be that owner's successor. */
static void tell_owner(struct controller *controller, const struct broker *broker,
                       const struct broker *old, const struct broker *new)
{
    const char *key = broker->owner_key;

    if (broker->owner == OWNED_BY_JOB) {
        const struct broker *job = cache_get(controller_cache(controller, WATCHED_JOBS), key);

        if (job && job->owner == OWNED_BY_INSTANCE)
            queue_instance(controller, job->owner_key);
    } else if (broker->owner == OWNED_BY_INSTANCE) {
        struct instance_state *state = table_get(&controller->instance_states, key);

        if (state)
            note_broker_change(&state->memory.backoff, controller->instance_writer,
                               cache_get(controller_cache(controller, WATCHED_INSTANCES), key), old,
                               new);
        queue_instance(controller, key);
    } else if (broker->owner == OWNED_BY_CONFIGURATION) {
        struct configuration_state *state = table_get(&controller->configuration_states, key);

        if (state)
            note_broker_change(&state->backoff, controller->configuration_writer,
                               cache_get(controller_cache(controller, WATCHED_CONFIGURATIONS), key),
                               old, new);
        queue_configuration(controller, key);
    }
}

static const char *node_burdened_by(const struct broker *broker)
{
    bool runs = !broker->object.terminating && broker->state != BROKER_SUCCEEDED;

    return broker->owner == OWNED_BY_INSTANCE && runs ? broker->node : NULL;
}

/* Whether such a Pod still counts depends on its Node, which may be no member any more. */
static const char *node_being_left_by(const struct broker *broker)
{
    return broker->owner == OWNED_BY_INSTANCE && broker->object.terminating ? broker->node : NULL;
}

static void on_broker(void *context, const struct object *before, const struct object *after)
{
    struct controller *controller = context;
    const struct broker *old = (const struct broker *)before;
    const struct broker *new = (const struct broker *)after;

    if (new) {
        index_add(&controller->brokers_by_owner, new->owner_key, new);
        index_add(&controller->pods_by_node, node_burdened_by(new), new);
        index_add(&controller->terminating_pods_by_node, node_being_left_by(new), new);
    }
    if (old) {
        index_remove(&controller->brokers_by_owner, old->owner_key, old);
        index_remove(&controller->pods_by_node, node_burdened_by(old), old);
        index_remove(&controller->terminating_pods_by_node, node_being_left_by(old), old);
    }

    if (old && new &&text_equal(old->owner_uid, new->owner_uid)) {
        tell_owner(controller, new, old, new);
        return;
    }
    if (old)
        tell_owner(controller, old, old, NULL);
    if (new)
        tell_owner(controller, new, NULL, new);
}

static void queue_owners_of_terminating_pods(struct controller *controller, const char *node)
{
    struct index_bucket pods = index_get(&controller->terminating_pods_by_node, node);

    for (size_t i = 0; i < pods.count; i++) {
        const struct broker *pod = pods.items[i];

        queue_instance(controller, pod->owner_key);
    }
}

static enum maintenance_state state_of(const struct node *node)
{
    return node ? node->maintenance.state : MAINTENANCE_AVAILABLE;
}

/* A Job's Pod may be on a node that is no member of its Instance. */
static void on_node_state(struct controller *controller, const char *name,
                          enum maintenance_state state)
{
    strlist_remove(&controller->closed_nodes, name);
    if (state != MAINTENANCE_AVAILABLE)
        strlist_add(&controller->closed_nodes, name);
    strlist_sort(&controller->closed_nodes);

    TABLE_FOREACH(entry, cache_objects(controller_cache(controller, WATCHED_JOBS))) {
        const struct broker *job = table_value(entry);

        if (job->owner == OWNED_BY_INSTANCE && !broker_is_finished(job))
            queue_instance(controller, job->owner_key);
    }
}

static void on_node(void *context, const struct object *before, const struct object *after)
{
    struct controller *controller = context;
    const struct node *old = (const struct node *)before;
    const struct node *new = (const struct node *)after;
    const char *name = after ? after->name : before->name;

    if (old && new &&text_equal(old->fingerprint, new->fingerprint))
        return;

    if (state_of(old) != state_of(new))
        on_node_state(controller, name, state_of(new));
    if (new)
        annotations_review(controller, (struct event_subject){ &node_resource, after },
                           old ? old->maintenance.problem : NULL, new->maintenance.problem);

    struct index_bucket instances = index_get(&controller->instances_by_node, name);
    for (size_t i = 0; i < instances.count; i++) {
        const struct object *instance = instances.items[i];
        struct instance_state *state = table_get(&controller->instance_states, instance->key);

        instance_memory_forget_unschedulable(&state->memory);
    }

    agents_review(controller->agents, name);
    queue_instances_of_node(controller, name);
    queue_owners_of_terminating_pods(controller, name);
    queue_all_configurations(controller);
}

/* Messages about a member in grace quote its agent's record, and holds depend on its Lease. */
static void queue_instances_in_grace_on(struct controller *controller, const char *node)
{
    struct index_bucket instances = index_get(&controller->instances_by_node, node);

    for (size_t i = 0; i < instances.count; i++) {
        const struct instance *instance = instances.items[i];

        if (instance_status_grace(&instance->status, node))
            queue_one_of_many(controller, instance->object.key);
    }
}

static void on_lease(void *context, const struct object *before, const struct object *after)
{
    struct controller *controller = context;
    const struct agent_lease *old = (const struct agent_lease *)before;
    const struct agent_lease *new = (const struct agent_lease *)after;
    const char *node = new ? new->node : old->node;

    if (!node)
        return;
    if (old && new && !text_equal(old->node, node)) {
        agents_saw_lease(controller->agents, old->node, old, NULL);
        old = NULL;
    }

    agents_saw_lease(controller->agents, node, old, new);
    if (!old || !new || !text_equal(old->record_fingerprint, new->record_fingerprint)) {
        if ((old && agent_record_has_doubts(&old->record)) ||
            (new &&agent_record_has_doubts(&new->record)))
            queue_instances_of_node(controller, node);
        else
            queue_instances_in_grace_on(controller, node);
        queue_all_configurations(controller);
    }
}

void watches_start(struct controller *controller, const char *lease_namespace)
{
    const char *brokers = LABEL_CONTROLLER "=" LABEL_CONTROLLER_VALUE;
    struct informer_options watches[WATCHED_COUNT] = {
        [WATCHED_INSTANCES] = { &instance_resource, .changed = on_instance },
        [WATCHED_CONFIGURATIONS] = { &configuration_resource, .changed = on_configuration },
        [WATCHED_NODES] = { &node_resource, .changed = on_node },
        [WATCHED_LEASES] = { &agent_lease_resource, lease_namespace, .changed = on_lease },
    };

    for (size_t i = 0; i < BROKER_KIND_COUNT; i++)
        watches[i] = (struct informer_options){ &broker_resources[i], .label_selector = brokers,
                                                .is_optional = true, .changed = on_broker };

    for (size_t i = 0; i < WATCHED_COUNT; i++) {
        watches[i].max_backoff_ms = MAX_WATCH_BACKOFF_MS;
        watches[i].state_changed = controller_review_activity;
        watches[i].context = controller;
        controller->informers[i] = informer_new(controller->client, &watches[i]);
    }
}

void watches_stop(struct controller *controller)
{
    for (size_t i = 0; i < WATCHED_COUNT; i++)
        informer_free(STEAL(controller->informers[i]));

    index_done(&controller->instances_by_configuration);
    index_done(&controller->instances_by_node);
    index_done(&controller->brokers_by_owner);
    index_done(&controller->pods_by_node);
    index_done(&controller->terminating_pods_by_node);
    strlist_done(&controller->closed_nodes);
    table_done(&controller->instance_states, instance_state_free);
    table_done(&controller->configuration_states, configuration_state_free);
}
