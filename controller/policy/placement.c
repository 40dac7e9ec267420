#include "controller/policy/placement.h"

#include <string.h>

#include "common/base/text.h"
#include "controller/policy/manifests.h"
#include "controller/policy/wording.h"

static bool is_selected(const struct json *pod_spec, const struct node *node)
{
    cleanup_strmap struct strmap selector = { 0 };
    const char *named = json_text_at(pod_spec, "nodeName");

    json_to_strmap(json_get(pod_spec, "nodeSelector"), &selector);
    return strmap_includes(&node->labels, &selector) &&
           (text_is_empty(named) || text_equal(named, node->object.name));
}

enum obstacle placement_obstacle(const struct instance_snapshot *snapshot,
                                 const struct member *member)
{
    const struct configuration *configuration = snapshot->configuration;
    const struct node *node = member->view->node;
    const struct json *pod_spec = configuration->pod.spec;

    if (!pod_spec)
        pod_spec = json_at(configuration->job.spec, "template", "spec");

    if (member->standing != STANDING_HEALTHY)
        return OBSTACLE_DEVICE_UNSEEN;
    if (!node || !node->ready)
        return OBSTACLE_NODE_NOT_READY;
    if (!is_selected(pod_spec, node))
        return OBSTACLE_NODE_NOT_SELECTED;
    return node->cordoned ? OBSTACLE_CORDONED : OBSTACLE_NONE;
}

static bool pod_name_is_taken(const struct instance_snapshot *snapshot, const char *node)
{
    cleanup_free char *name = broker_pod_name(snapshot->instance, node);

    for (size_t i = 0; i < snapshot->broker_count; i++) {
        const struct broker *pod = snapshot->brokers[i];

        if (pod->kind == BROKER_POD && pod->owner == OWNED_BY_INSTANCE &&
            (text_equal(pod->object.name, name) || text_equal(pod->node, node)))
            return true;
    }
    return false;
}

static int compare_candidates(const void *a, const void *b)
{
    const struct candidate *left = a;
    const struct candidate *right = b;
    size_t left_brokers = left->member->view->broker_count;
    size_t right_brokers = right->member->view->broker_count;

    if (left->has_failed_before != right->has_failed_before)
        return left->has_failed_before ? 1 : -1;
    if (left_brokers != right_brokers)
        return left_brokers < right_brokers ? -1 : 1;
    return strcmp(left->member->name, right->member->name);
}

struct candidates placement_free_nodes(const struct instance_snapshot *snapshot,
                                       const struct membership *membership)
{
    struct candidates free_nodes = { 0 };

    for (size_t i = 0; i < membership->count; i++) {
        const struct member *member = &membership->members[i];

        if (placement_obstacle(snapshot, member) != OBSTACLE_NONE ||
            pod_name_is_taken(snapshot, member->name))
            continue;

        cleanup_free char *name = broker_pod_name(snapshot->instance, member->name);
        *ARRAY_APPEND(free_nodes.items, free_nodes.count) = (struct candidate){
            .member = member,
            .has_failed_before =
                instance_memory_member(snapshot->memory, member->name)->unschedulable ||
                attempts_get(&snapshot->memory->attempts, name)->name_is_taken,
        };
    }
    ARRAY_SORT(free_nodes.items, free_nodes.count, compare_candidates);

    /* An unshared device's Pod has the same name on every node. */
    if (!snapshot->instance->shared)
        free_nodes.count = MIN(free_nodes.count, 1);
    return free_nodes;
}

const char *obstacle_phrase(enum obstacle obstacle)
{
    static const char *const phrases[] = {
        [OBSTACLE_NONE] = "still has a terminating broker",
        [OBSTACLE_DEVICE_UNSEEN] = "does not see the device",
        [OBSTACLE_NODE_NOT_READY] = "is not Ready",
        [OBSTACLE_NODE_NOT_SELECTED] = "does not match the broker's nodeSelector",
        [OBSTACLE_CORDONED] = "is cordoned",
    };

    return phrases[obstacle];
}

void placement_explain(const struct instance_snapshot *snapshot,
                       const struct membership *membership, struct broker_plan *plan)
{
    cleanup_strlist struct strlist clauses = { 0 };

    plan->unplaceable_reason = REASON_NO_ELIGIBLE_NODE;
    for (size_t i = 0; i < membership->count; i++) {
        enum obstacle obstacle = placement_obstacle(snapshot, &membership->members[i]);

        strlist_addf(&clauses, "%s %s", membership->members[i].name, obstacle_phrase(obstacle));
        if (obstacle == OBSTACLE_CORDONED)
            plan->unplaceable_reason = REASON_CORDONED;
    }

    if (clauses.count == 0)
        strlist_add(&clauses, "the Instance has no members");
    plan->unplaceable_cause = list_clauses(&clauses, MAX_LISTED);
}
