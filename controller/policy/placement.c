#include "controller/policy/placement.h"

#include <string.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "controller/policy/manifests.h"
#include "controller/policy/wording.h"

#define MAX_PERIODS_AWAITED 5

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

    if (snapshot->instance->maintenance.state == MAINTENANCE_DRAINING)
        return OBSTACLE_INSTANCE_DRAINING;
    if (snapshot->instance->maintenance.state == MAINTENANCE_CORDONED)
        return OBSTACLE_INSTANCE_CORDONED;
    if (member->standing != STANDING_HEALTHY)
        return OBSTACLE_DEVICE_UNSEEN;
    if (!node || !node->ready)
        return OBSTACLE_NODE_NOT_READY;
    if (!is_selected(pod_spec, node))
        return OBSTACLE_NODE_NOT_SELECTED;
    if (node_broker_state(node) == MAINTENANCE_DRAINING)
        return OBSTACLE_DRAINING;
    return node_broker_state(node) == MAINTENANCE_CORDONED ? OBSTACLE_CORDONED : OBSTACLE_NONE;
}

const char *placement_why_leave(const struct instance_snapshot *snapshot, const char *node_name)
{
    const struct node *node = snapshot_node(snapshot, node_name)->node;

    if (snapshot->instance->maintenance.state == MAINTENANCE_DRAINING)
        return "the Instance is draining";
    return node && node->maintenance.state == MAINTENANCE_DRAINING ? "its node is draining" : NULL;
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

/* The longest that a working device needs to pass them all. */
static int64_t time_to_pass_ms(const struct probes *probes)
{
    int64_t longest_ms = 0;

    for (size_t i = 0; i < probes->count; i++) {
        const struct probe *probe = &probes->items[i];
        int64_t periods = MIN(probe->success_threshold - 1, MAX_PERIODS_AWAITED);

        longest_ms = MAX(longest_ms, periods * probe->period_ms + probe->timeout_ms);
    }
    return longest_ms;
}

/* Brokers do not move, so the node whose probe is quickest must not win for that alone. */
static bool awaits_probes(const struct instance_snapshot *snapshot, const struct member *member,
                          struct broker_plan *plan)
{
    /* An unshared device has no other node. */
    if (!snapshot->instance->shared || member->probes != PROBES_AWAITED)
        return false;

    int64_t since_ms = MAX(instance_memory_member(snapshot->memory, member->name)->reported_ms,
                           snapshot->memory->edited_ms);
    int64_t patience_ms = JOINING_MS + time_to_pass_ms(&snapshot->configuration->probes);
    return !moment_reached(plan->now, since_ms + patience_ms, &plan->recheck_ms);
}

static enum probe_verdict expected_verdict(const struct candidate *candidate)
{
    return candidate->awaits_probes ? PROBES_PASSING : candidate->member->probes;
}

static int compare_candidates(const void *a, const void *b)
{
    const struct candidate *left = a;
    const struct candidate *right = b;
    int left_score = left->member->view->node->maintenance.score;
    int right_score = right->member->view->node->maintenance.score;
    size_t left_brokers = left->member->view->broker_count;
    size_t right_brokers = right->member->view->broker_count;

    if (left->has_failed_before != right->has_failed_before)
        return left->has_failed_before ? 1 : -1;
    if (expected_verdict(left) != expected_verdict(right))
        return expected_verdict(left) > expected_verdict(right) ? -1 : 1;
    if (left_score != right_score)
        return left_score > right_score ? -1 : 1;
    if (left_brokers != right_brokers)
        return left_brokers < right_brokers ? -1 : 1;
    return strcmp(left->member->name, right->member->name);
}

struct candidates placement_free_nodes(const struct instance_snapshot *snapshot,
                                       const struct membership *membership,
                                       struct broker_plan *plan)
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
            .awaits_probes = awaits_probes(snapshot, member, plan),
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
        [OBSTACLE_DRAINING] = "is draining",
        [OBSTACLE_INSTANCE_CORDONED] = "takes none while the Instance is cordoned",
        [OBSTACLE_INSTANCE_DRAINING] = "takes none while the Instance is draining",
    };

    return phrases[obstacle];
}

void placement_explain(const struct instance_snapshot *snapshot,
                       const struct membership *membership, struct broker_plan *plan)
{
    static const char *const reasons[] = {
        [MAINTENANCE_AVAILABLE] = REASON_NO_ELIGIBLE_NODE,
        [MAINTENANCE_CORDONED] = REASON_CORDONED,
        [MAINTENANCE_DRAINING] = REASON_DRAINING,
    };
    cleanup_strlist struct strlist clauses = { 0 };
    enum maintenance_state state = snapshot->instance->maintenance.state;

    if (state != MAINTENANCE_AVAILABLE)
        strlist_addf(&clauses, "the Instance is %s",
                     state == MAINTENANCE_DRAINING ? "draining" : "cordoned");

    for (size_t i = 0;
         snapshot->instance->maintenance.state == MAINTENANCE_AVAILABLE && i < membership->count;
         i++) {
        const struct member *member = &membership->members[i];
        enum obstacle obstacle = placement_obstacle(snapshot, member);

        strlist_addf(&clauses, "%s %s", member->name, obstacle_phrase(obstacle));
        if (obstacle == OBSTACLE_CORDONED || obstacle == OBSTACLE_DRAINING)
            state = MAX(state, node_broker_state(member->view->node));
    }

    plan->unplaceable_reason = reasons[state];
    if (clauses.count == 0)
        strlist_add(&clauses, "the Instance has no members");
    plan->unplaceable_cause = list_clauses(&clauses, MAX_LISTED);
}
