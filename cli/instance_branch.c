#include "cli/instance_branch.h"

#include <inttypes.h>
#include <sys/param.h>

#include "common/base/clock.h"
#include "common/base/duration.h"
#include "common/base/text.h"
#include "common/model/message.h"
#include "common/model/node.h"
#include "common/model/slots.h"

bool conditions_are_ready(const struct conditions *conditions)
{
    const struct condition *ready = conditions_find(conditions, CONDITION_READY);

    return ready && ready->status == CONDITION_TRUE;
}

void branch_take_conditions(struct branch *branch, const struct object *object,
                            const struct conditions *conditions)
{
    static const enum health by_status[] = {
        [CONDITION_UNKNOWN] = HEALTH_UNKNOWN,
        [CONDITION_FALSE] = HEALTH_UNHEALTHY,
        [CONDITION_TRUE] = HEALTH_HEALTHY,
    };
    const struct condition *ready = conditions_find(conditions, CONDITION_READY);

    json_set_string(branch->metadata, "namespace", object->namespace);
    branch->created_ms = object->created_ms;
    branch->updated_ms = object->created_ms;
    for (size_t i = 0; i < conditions->count; i++)
        branch->updated_ms = MAX(branch->updated_ms, conditions->items[i].transition_ms);

    if (object->terminating)
        branch_describe(branch, "Terminating.");
    if (!ready) {
        branch_describe(branch, "No controller has judged it yet.");
        return;
    }

    branch->health = by_status[ready->status];
    json_set_string(branch->metadata, "reason", ready->reason);
    if (ready->status != CONDITION_TRUE)
        branch_describe(branch, "%s: %s", ready->reason, ready->message);
}

static void add_maintenance(struct branch *branch, const struct maintenance *maintenance)
{
    json_set_string(branch->metadata, "state", maintenance_state_name(maintenance->state));
    json_set_int(branch->metadata, "score", maintenance->score);

    branch->has_remark |= maintenance->state != MAINTENANCE_AVAILABLE || maintenance->problem;
    if (maintenance->state != MAINTENANCE_AVAILABLE)
        branch_describe(branch, "%s.", maintenance_state_name(maintenance->state));
    if (maintenance->problem)
        branch_describe(branch, "%s", maintenance->problem);
}

static void add_grace(struct branch *branch, const struct grace_period *grace, int64_t now_wall_ms)
{
    int64_t left_ms = round_up_to_second(MAX(grace->expires_ms - now_wall_ms, 0));
    cleanup_free char *left = duration_format(left_ms);
    const char *loss =
        grace->reason == GRACE_AGENT_LOST ? "Its agent is lost" : "It does not see the device";

    branch->updated_ms = grace->since_ms;
    json_set_string(branch->metadata, "graceReason", grace_reason_name(grace->reason));
    json_set_time(branch->metadata, "graceExpiresAt", grace->expires_ms);

    if (now_wall_ms == 0)
        branch_describe(branch, "%s; its grace ends at %s.", loss,
                        json_text_at(branch->metadata, "graceExpiresAt"));
    else if (left_ms > 0)
        branch_describe(branch, "%s; %s of grace left.", loss, left);
    else
        branch_describe(branch, "%s; its grace has run out, and it is kept for now.", loss);
}

static void add_slots(struct branch *branch, const struct instance *instance, const char *node)
{
    const struct strmap *usage = &instance->device_usage;
    cleanup_strlist struct strlist slots = { 0 };
    cleanup_strlist struct strlist described = { 0 };
    struct json *holders = json_ensure(branch->metadata, "holders", JSON_ARRAY);

    for (size_t i = 0; i < usage->count; i++) {
        const char *slot = usage->entries[i].key;
        const struct holder_row *row = holder_rows_find(&instance->status.holders, node, slot);

        if (!text_equal(slot_holder_node(usage->entries[i].value), node))
            continue;

        strlist_add(&slots, slot);
        if (row) {
            json_append(holders, holder_row_to_json(row));
            strlist_addf(&described, "%s for Pod %s/%s", slot, row->namespace, row->pod);
        } else {
            strlist_add(&described, slot);
        }
    }

    cleanup_free char *names = strlist_join(&described, ", ");
    json_set(branch->metadata, "slots", json_from_strlist(&slots));
    if (slots.count > 0)
        branch_describe(branch, "Holds %s %s.", slots.count == 1 ? "slot" : "slots", names);
}

static void add_probe(struct branch *node, const struct probe_row *row)
{
    static const enum health by_state[] = {
        [PROBE_UNKNOWN] = HEALTH_UNKNOWN,
        [PROBE_FAILED] = HEALTH_UNHEALTHY,
        [PROBE_SUCCEEDED] = HEALTH_HEALTHY,
    };
    cleanup_free char *id = xasprintf("%s/%s", node->id, row->name);
    struct branch *branch = branch_add(node, "Probe", id, row->name);

    branch->health = by_state[row->state];
    branch->updated_ms = row->probed_ms;
    json_set_string(branch->metadata, "state", probe_state_name(row->state));
    branch_describe(branch, "%s", row->message);

    if (branch->health != HEALTH_HEALTHY && node->health != HEALTH_UNHEALTHY)
        node->health = branch->health;
}

static void add_node(struct branch *parent, const struct instance *instance, const char *name,
                     const struct node *node, int64_t now_wall_ms)
{
    const struct instance_status *status = &instance->status;
    const struct grace_period *grace = instance_status_grace(status, name);
    cleanup_free char *id = xasprintf("%s/%s", instance->object.uid, name);
    struct branch *branch = branch_add(parent, "Node", id, name);

    if (strlist_contains(&status->healthy_nodes, name))
        branch->health = HEALTH_HEALTHY;
    else if (grace)
        add_grace(branch, grace, now_wall_ms);
    else if (strlist_contains(&instance->nodes, name))
        branch_describe(branch, "It has not reported the device yet.");
    else
        branch_describe(branch, "It is no longer a member.");

    /* The Instance's own line has the cause only if no node sees the device. */
    const struct absence_row *absence = absence_rows_find(&status->absences, name);
    if (grace && absence && status->healthy_nodes.count > 0)
        branch_describe(branch, "Cause: %s.", absence->message);

    if (node) {
        struct maintenance maintenance = node->maintenance;

        maintenance.state = node_broker_state(node);
        add_maintenance(branch, &maintenance);
    }
    add_slots(branch, instance, name);

    for (size_t i = 0; i < status->probes.count; i++) {
        if (text_equal(status->probes.items[i].node, name))
            add_probe(branch, &status->probes.items[i]);
    }
}

static void add_resources(struct branch *parent, const struct instance *instance)
{
    const struct resource_rows *rows = &instance->status.resources;

    for (size_t i = 0; i < rows->count; i++) {
        const struct resource_row *row = &rows->items[i];

        /* The second test ends a cycle, in a status that was edited by hand. */
        if (!text_equal(row->parent_uid, parent->id) || resource_rows_find(rows, row->uid) != row ||
            text_equal(row->uid, instance->object.uid))
            continue;

        struct branch *branch = branch_add(parent, row->kind, row->uid, row->name);
        branch->health = row->health;
        branch->is_outdated = !row->synced;
        branch->created_ms = row->created_ms;
        branch->updated_ms = row->updated_ms;
        json_set_string(branch->metadata, "namespace", instance->object.namespace);
        json_set_string(branch->metadata, "node", text_or(row->node, NULL));
        json_set_boolean(branch->metadata, "synced", row->synced);

        if (row->node[0] != '\0')
            branch_describe(branch, "On %s.", row->node);
        if (row->message[0] != '\0')
            branch_describe(branch, "%s", row->message);
        if (!row->synced)
            branch_describe(branch, "Out of sync: it was made from an earlier spec or device.");
        add_resources(branch, instance);
    }
}

void instance_branch_add(struct branch *parent, const struct instance *instance,
                         const struct table *nodes, int64_t now_wall_ms)
{
    const struct object *object = &instance->object;
    struct branch *branch = branch_add(parent, "Instance", object->uid, object->name);
    cleanup_strlist struct strlist involved = { 0 };

    if (instance->device_id) {
        cleanup_free char *device = message_device_id(instance->device_id);

        branch->label = xasprintf("%s (%s)", object->name, device);
        json_set_string(branch->metadata, "deviceId", instance->device_id);
    }

    branch_take_conditions(branch, object, &instance->status.conditions);
    add_maintenance(branch, &instance->maintenance);
    json_set_boolean(branch->metadata, "shared", instance->shared);
    json_set_int(branch->metadata, "capacity", instance->capacity);
    if (branch->health == HEALTH_HEALTHY)
        branch_describe(branch, "Ready. Slots held: %zu of %" PRId64 ".",
                        slots_held(&instance->device_usage), instance->capacity);

    instance_involved_nodes(instance, &involved);
    strlist_sort(&involved);
    for (size_t i = 0; i < involved.count; i++)
        add_node(branch, instance, involved.items[i], table_get(nodes, involved.items[i]),
                 now_wall_ms);

    add_resources(branch, instance);
}
