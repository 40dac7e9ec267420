#include "tests/unit/support/world.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tests/unit/support/testing.h"

#define MAX_STEPS 50

static const char *const node_names[WORLD_NODES] = { "a", "b", "c", "d" };

static void stored_done(struct stored *stored, const struct resource *resource)
{
    if (stored->parsed)
        resource->free(stored->parsed);
    json_free(stored->value);
    *stored = (struct stored){ 0 };
}

/* Gives the value a new version and parses it. Returns what was cached before. */
static struct object *commit(struct world *world, struct stored *stored,
                             const struct resource *resource)
{
    struct object *old = stored->parsed;

    json_set_int(json_get(stored->value, "metadata"), "resourceVersion", ++world->next_version);
    stored->parsed = resource->parse(stored->value);
    return old;
}

static void raise_generation(struct json *value)
{
    struct json *metadata = json_get(value, "metadata");

    json_set_int(metadata, "generation", json_int(json_get(metadata, "generation"), 0) + 1);
}

const struct instance *world_instance(const struct world *world)
{
    return (const struct instance *)world->instance.parsed;
}

const struct condition *world_condition(const struct world *world, const char *type)
{
    return conditions_find(&world_instance(world)->status.conditions, type);
}

struct world_node *world_node(struct world *world, char letter)
{
    return &world->nodes[letter - 'a'];
}

const struct broker *world_broker(const struct world *world, size_t index)
{
    return (const struct broker *)world->brokers[index].parsed;
}

const struct broker *world_pod_on(const struct world *world, char letter)
{
    for (size_t i = 0; i < world->broker_count; i++) {
        if (text_equal(world_broker(world, i)->node, node_names[letter - 'a']))
            return world_broker(world, i);
    }
    return NULL;
}

static void commit_instance(struct world *world)
{
    struct object *old = commit(world, &world->instance, &instance_resource);

    instance_memory_observe(&world->memory, (const struct instance *)old, world_instance(world),
                            world->now);
    if (old)
        instance_resource.free(old);
}

void world_init(struct world *world, const char *spec, const char *seen_by)
{
    *world = (struct world){ .now = { timestamp_parse(WORLD_START), HOUR_MS } };
    for (size_t i = 0; i < WORLD_NODES; i++)
        world->nodes[i] = (struct world_node){
            .name = node_names[i],
            .node = { .object.name = node_names[i],
                      .ready = true,
                      .maintenance.score = DEFAULT_SCORE },
            .has_lease = true,
            .agent = AGENT_LIVE,
        };

    world->configuration.value = yaml(
        "{metadata: {namespace: lab, name: cams, uid: cams-1, generation: 1}, spec: {%s}}", spec);
    commit(world, &world->configuration, &configuration_resource);
    world->instance.value = yaml(
        "{metadata: {namespace: lab, name: cam, uid: cam-1, generation: 1, labels: {}, "
        "annotations: {vigla/device-revision: r1}, "
        "ownerReferences: [{kind: Configuration, name: cams, uid: cams-1, controller: true}]}, "
        "spec: {configurationName: cams, shared: true, nodes: []}, status: {healthyNodes: []}}");
    commit_instance(world);

    for (; *seen_by; seen_by++) {
        world_join(world, *seen_by);
        world_report(world, *seen_by);
    }
}

void world_done(struct world *world)
{
    for (size_t i = 0; i < world->broker_count; i++)
        stored_done(&world->brokers[i], &broker_resources[BROKER_POD]);
    for (size_t i = 0; i < WORLD_NODES; i++) {
        strmap_done(&world->nodes[i].node.labels);
        agent_record_done(&world->nodes[i].lease.record);
    }
    free(world->brokers);
    stored_done(&world->configuration, &configuration_resource);
    stored_done(&world->instance, &instance_resource);
    instance_memory_done(&world->memory);
    write_history_done(&world->history);
    strlist_done(&world->writes);
}

void world_pass_time(struct world *world, int64_t ms)
{
    world->now.wall_ms += ms;
    world->now.steady_ms += ms;
}

void world_restart_controller(struct world *world)
{
    instance_memory_done(&world->memory);
    instance_memory_observe(&world->memory, NULL, world_instance(world), world->now);
}

void world_edit_configuration(struct world *world, const char *changes)
{
    world->memory.edited_ms = world->now.steady_ms;
    broker_backoff_done(&world->memory.backoff);
    write_history_done(&world->history);
    instance_memory_forget_unschedulable(&world->memory);
    if (!changes) {
        stored_done(&world->configuration, &configuration_resource);
        return;
    }

    cleanup_json struct json *patch = yaml("%s", changes);
    merge(world->configuration.value, patch);
    raise_generation(world->configuration.value);
    configuration_resource.free(commit(world, &world->configuration, &configuration_resource));
}

void world_edit_instance(struct world *world, const char *changes)
{
    cleanup_json struct json *patch = yaml("%s", changes);

    merge(world->instance.value, patch);
    commit_instance(world);
}

static void patch_broker(struct world *world, const char *name, const struct json *patch)
{
    size_t index = 0;

    while (!text_equal(world_broker(world, index)->object.name, name))
        index++;

    struct stored *stored = &world->brokers[index];
    const struct resource *resource = &broker_resources[world_broker(world, index)->kind];
    if (!patch) {
        broker_backoff_observe(&world->memory.backoff, world_broker(world, index), NULL,
                               world->now.steady_ms);
        stored_done(stored, resource);
        ARRAY_REMOVE(world->brokers, world->broker_count, index);
        return;
    }

    merge(stored->value, patch);
    struct object *old = commit(world, stored, resource);
    broker_backoff_observe(&world->memory.backoff, (const struct broker *)old,
                           world_broker(world, index), world->now.steady_ms);
    resource->free(old);
}

void world_edit_broker(struct world *world, const struct broker *broker, const char *changes)
{
    cleanup_json struct json *patch = changes ? yaml("%s", changes) : NULL;

    patch_broker(world, broker->object.name, patch);
}

void world_set_pod_status(struct world *world, char letter, const char *status)
{
    cleanup_free char *changes = xasprintf("{status: %s}", status);

    world_edit_broker(world, must_exist((void *)world_pod_on(world, letter)), changes);
}

static void edit_list(struct world *world, const char *section, const char *list, const char *node,
                      bool is_listed)
{
    struct json *parent = json_get(world->instance.value, section);
    cleanup_strlist struct strlist nodes = { 0 };

    json_to_strlist(json_get(parent, list), &nodes);
    if (is_listed)
        strlist_add_once(&nodes, node);
    else
        strlist_remove(&nodes, node);
    json_set(parent, list, json_from_strlist(&nodes));
}

void world_join(struct world *world, char letter)
{
    cleanup_free char *label = xasprintf("node.vigla/%c", letter);

    edit_list(world, "spec", "nodes", node_names[letter - 'a'], true);
    manifest_set_label(world->instance.value, label, "");
    raise_generation(world->instance.value);
    commit_instance(world);
}

void world_report(struct world *world, char letter)
{
    edit_list(world, "status", "healthyNodes", node_names[letter - 'a'], true);
    commit_instance(world);
}

void world_withdraw(struct world *world, char letter)
{
    edit_list(world, "status", "healthyNodes", node_names[letter - 'a'], false);
    commit_instance(world);
}

static int compare_names(const void *a, const void *b)
{
    const struct broker *const *left = a;
    const struct broker *const *right = b;

    return strcmp((*left)->object.name, (*right)->object.name);
}

struct instance_plan world_plan(const struct world *world)
{
    struct node_view views[WORLD_NODES];
    cleanup_strlist struct strlist closed_nodes = { 0 };
    cleanup_free const struct broker **brokers = NULL;
    size_t broker_count = 0;

    for (size_t i = 0; i < WORLD_NODES; i++) {
        const struct world_node *node = &world->nodes[i];

        views[i] = (struct node_view){
            .name = node->name,
            .node = node->deleted ? NULL : &node->node,
            .lease = node->has_lease ? &node->lease : NULL,
            .deleted = node->deleted,
            .agent = node->agent,
            .broker_count = node->other_brokers,
        };
        if (node->node.maintenance.state != MAINTENANCE_AVAILABLE)
            strlist_add(&closed_nodes, node->name);
    }
    for (size_t i = 0; i < world->broker_count; i++)
        *ARRAY_APPEND(brokers, broker_count) = world_broker(world, i);
    ARRAY_SORT(brokers, broker_count, compare_names);

    struct instance_snapshot snapshot = {
        .instance = world_instance(world),
        .memory = &world->memory,
        .configuration = (const struct configuration *)world->configuration.parsed,
        .nodes = views,
        .node_count = WORLD_NODES,
        .brokers = brokers,
        .broker_count = broker_count,
        .context = { &world->memory.backoff, &world->history },
        .closed_nodes = closed_nodes,
        .default_grace_ms = MINUTE_MS,
        .settled_at_ms = world->settled_at_ms,
        .most_agents_lost = world->most_agents_lost,
        .has_rollout_turn = world->has_rollout_turn,
    };
    return instance_plan_compute(&snapshot, world->now);
}

static void create_broker(struct world *world, const struct broker_action *action)
{
    if (world->refusal) {
        cleanup_free char *target = broker_write_target(action->verb, action->kind, action->name);

        write_history_failed(&world->history, target, world->refusal, world->now.steady_ms);
        return;
    }

    struct stored *stored = ARRAY_APPEND(world->brokers, world->broker_count);
    cleanup_free char *uid = xasprintf("uid-%" PRId64, world->next_version);
    stored->value = json_copy(action->body);
    json_set_string(json_get(stored->value, "metadata"), "uid", uid);
    commit(world, stored, &broker_resources[action->kind]);
    broker_backoff_observe(&world->memory.backoff, NULL, (const struct broker *)stored->parsed,
                           world->now.steady_ms);
}

static void act_on_broker(struct world *world, const struct broker_action *action)
{
    static const char *const verbs[] = { "", "create", "delete", "update", "adopt" };
    cleanup_json struct json *patch = NULL;

    strlist_addf(&world->writes, "%s %s", verbs[action->verb], action->name);
    if (action->verb == BROKER_CREATE) {
        create_broker(world, action);
        return;
    }

    if (action->verb == BROKER_DELETE) {
        broker_backoff_note_deleting(&world->memory.backoff, action->name, action->object->uid);
        if (action->gives_up_on_node)
            instance_memory_member(&world->memory, action->node)->unschedulable = true;
        if (world->deletes_linger)
            patch = yaml("{metadata: {deletionTimestamp: '" WORLD_START "'}}");
    } else if (action->verb == BROKER_UPDATE) {
        patch = yaml("{metadata: {annotations: {vigla/spec-hash: '%s'}}}",
                     json_text_at(action->body->last, "value"));
    } else {
        patch = json_copy(action->body);
    }
    patch_broker(world, action->name, patch);
}

/* Only what the policy's patches do: each removal of a node follows a test that names it. */
static void patch_members(struct world *world, const struct json *patch)
{
    struct json *labels = json_at(world->instance.value, "metadata", "labels");

    JSON_FOREACH(operation, patch) {
        const char *verb = json_text_at(operation, "op");
        const char *path = json_text_at(operation, "path");

        if (text_equal(verb, "test") && text_starts_with(path, "/spec/nodes/")) {
            const char *node = json_text_at(operation, "value");

            if (strlist_contains(&world_instance(world)->status.healthy_nodes, node))
                fail_msg("%s is dropped while in healthyNodes, which the CRD refuses", node);
            strlist_addf(&world->writes, "drop %s", node);
            edit_list(world, "spec", "nodes", node, false);
            raise_generation(world->instance.value);
        } else if (text_starts_with(path, "/spec/deviceUsage/")) {
            strlist_addf(&world->writes, "free %s", basename(path));
            json_remove(json_at(world->instance.value, "spec", "deviceUsage"), basename(path));
        } else if (text_starts_with(path, "/metadata/labels/")) {
            cleanup_free char *label = xasprintf("node.vigla/%c", path[strlen(path) - 1]);

            json_remove(labels, label);
            if (text_equal(verb, "add")) {
                strlist_addf(&world->writes, "label %c", path[strlen(path) - 1]);
                json_set_string(labels, label, "");
            }
        }
    }
    commit_instance(world);
}

void world_apply(struct world *world, const struct instance_plan *plan)
{
    switch (plan->step) {
    case INSTANCE_REST:
    case INSTANCE_CHECK_ADMISSION:
        break;
    case INSTANCE_CHECK_CONFIGURATION:
        strlist_add(&world->writes, "check");
        world->memory.configuration_checked = true;
        break;
    case INSTANCE_ACT_ON_BROKER:
        act_on_broker(world, &plan->action);
        break;
    case INSTANCE_WRITE_STATUS:
        strlist_add(&world->writes, "status");
        expect_text("a status write is conditional",
                    json_text_at(plan->body, "metadata", "resourceVersion"),
                    world->instance.parsed->resource_version);
        merge(world->instance.value, plan->body);
        commit_instance(world);
        break;
    case INSTANCE_PATCH_MEMBERS:
        expect_text(
            "a drop is conditional",
            json_text_at(json_find(plan->body, "path", "/metadata/resourceVersion"), "value"),
            world->instance.parsed->resource_version);
        patch_members(world, plan->body);
        break;
    case INSTANCE_DELETE:
        strlist_add(&world->writes, "delete instance");
        expect_text("a delete is conditional",
                    json_text_at(plan->body, "preconditions", "resourceVersion"),
                    world->instance.parsed->resource_version);
        stored_done(&world->instance, &instance_resource);
        break;
    }
}

void world_settle(struct world *world)
{
    strlist_done(&world->writes);

    for (int i = 0; i < MAX_STEPS; i++) {
        if (!world_instance(world))
            return;

        cleanup_instance_plan struct instance_plan plan = world_plan(world);
        if (plan.step == INSTANCE_REST)
            return;
        world_apply(world, &plan);
    }

    cleanup_free char *writes = strlist_join(&world->writes, ", ");
    fail_msg("the plans never end: %s", writes);
}

void world_expect_writes(struct world *world, const char *writes)
{
    world_settle(world);

    cleanup_free char *made = strlist_join(&world->writes, ", ");
    expect_text("writes", made, writes);
}
