#include "controller/brokers/pods.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "common/model/manifests.h"
#include "controller/brokers/placement.h"

#define UNSCHEDULABLE_PATIENCE_MS MINUTE_MS

struct pod_planner {
    const struct instance_snapshot *snapshot;
    const struct membership *membership;
    struct broker_plan *plan;

    /* Free eligible nodes that neither a missing nor a terminating Pod will need. */
    size_t spare_nodes;
    size_t untried_spare_nodes;
};

static bool is_broker_pod(const struct broker *broker)
{
    return broker->kind == BROKER_POD && broker->owner == OWNED_BY_INSTANCE;
}

bool pod_is_stranded(const struct instance_snapshot *snapshot, const struct broker *pod)
{
    return pod->kind == BROKER_POD && pod->object.terminating &&
           !node_view_is_ready(snapshot_node(snapshot, pod->node));
}

/* Higher is kept longer. */
static int worth(const struct pod_planner *planner, const struct broker *pod)
{
    const struct member *member = membership_find(planner->membership, pod->node);

    return (broker_is_well(pod) ? 2 : 0) + (member->standing == STANDING_HEALTHY ? 1 : 0);
}

static void trim(const struct pod_planner *planner, const struct broker **pods, size_t count)
{
    const struct broker *least = pods[0];

    for (size_t i = 1; i < count; i++) {
        if (worth(planner, pods[i]) <= worth(planner, least))
            least = pods[i];
    }
    broker_plan_delete(planner->plan, least, "there are more brokers than the capacity");
}

static bool move_if_stuck(const struct pod_planner *planner, const struct broker *pod,
                          const struct member *member)
{
    struct broker_plan *plan = planner->plan;

    if (member->standing == STANDING_IN_GRACE && !broker_is_well(pod) && planner->spare_nodes > 0) {
        broker_plan_delete(plan, pod, "it is not Ready, and another node still sees the device");
        return true;
    }

    if (pod->unschedulable_since_ms == 0 || planner->untried_spare_nodes == 0 ||
        !moment_reached_wall(plan->now, pod->unschedulable_since_ms + UNSCHEDULABLE_PATIENCE_MS,
                             &plan->recheck_ms))
        return false;

    if (broker_plan_delete(plan, pod, "it is unschedulable, and another node may take it"))
        plan->action.gives_up_on_node = true;
    return true;
}

static void roll_out(const struct pod_planner *planner, const struct broker *pod)
{
    struct broker_plan *plan = planner->plan;
    const char *why = "the broker spec was edited";

    if (pod->state != BROKER_READY) {
        broker_plan_delete(plan, pod, why);
        return;
    }

    text_replace(&plan->rollout_remark,
                 "The broker spec was edited; Pods are replaced one at a time, "
                 "each when the one before is Ready.");
    if (broker_plan_delete_is_held(plan, pod)) {
        plan->rollout_is_refused = true;
        return;
    }

    plan->wants_rollout_turn = true;
    if (planner->snapshot->has_rollout_turn)
        broker_plan_delete(plan, pod, why);
}

static void explain_kept_pod(const struct pod_planner *planner, const struct broker *pod,
                             const struct member *member)
{
    cleanup_free char *obstacle = placement_describe(planner->snapshot, member);

    planner->plan->rollout_remark = xasprintf(
        "The broker spec was edited, but Pod %s is kept because %s.", pod->object.name, obstacle);
}

static void adopt(const struct pod_planner *planner, const struct broker *pod)
{
    const struct configuration *configuration = planner->snapshot->configuration;
    const struct instance *instance = planner->snapshot->instance;
    cleanup_json struct json *manifest =
        pod->lacks_labels ? manifest_of_pod(configuration, instance, pod->node) : NULL;

    broker_plan_adopt(planner->plan, pod, configuration->pod.hash, instance->device_revision,
                      json_at(manifest, "metadata", "labels"));
}

static void reconcile_pod(const struct pod_planner *planner, const struct broker *pod)
{
    const struct instance_snapshot *snapshot = planner->snapshot;
    const char *spec_hash = snapshot->configuration->pod.hash;
    const char *revision = snapshot->instance->device_revision;
    const struct member *member = membership_find(planner->membership, pod->node);
    struct broker_plan *plan = planner->plan;
    bool is_outdated = broker_note_differs(pod->spec_hash, spec_hash);

    if (move_if_stuck(planner, pod, member))
        return;

    /* Even an old or a failed Pod is better than none. */
    bool is_replaceable =
        placement_obstacle(snapshot, member) == OBSTACLE_NONE || planner->spare_nodes > 0;

    if (is_outdated && is_replaceable)
        roll_out(planner, pod);
    else if (is_outdated && !plan->rollout_remark)
        explain_kept_pod(planner, pod, member);

    if (is_replaceable && pod->state == BROKER_FAILED) {
        /* Until then it stays, to show why it failed. */
        int64_t replace_at_ms =
            broker_backoff_get(plan->context->backoff, pod->object.name)->replace_at_ms;
        if (moment_reached(plan->now, replace_at_ms, &plan->recheck_ms))
            broker_plan_delete(plan, pod, "it has failed");
    } else if (is_replaceable && !broker_is_finished(pod) &&
               broker_note_differs(pod->device_revision, revision)) {
        broker_plan_delete(plan, pod, "the device's properties have changed");
    } else if (is_replaceable && pod->crash_looping && member->has_returned) {
        broker_plan_delete(plan, pod, "it was in a crash loop and its device has returned");
    } else {
        adopt(planner, pod);
    }
}

/* Plans the Pods that are missing, and counts the nodes that are left over. Returns how many. */
static size_t fill(struct pod_planner *planner, size_t vacancies, size_t terminating)
{
    const struct instance_snapshot *snapshot = planner->snapshot;
    struct candidates free_nodes =
        placement_free_nodes(snapshot, planner->membership, planner->plan);
    size_t missing = MIN(vacancies, free_nodes.count);

    for (size_t i = 0; i < missing; i++) {
        const char *node = free_nodes.items[i].member->name;
        cleanup_free char *name = broker_pod_name(snapshot->instance, node);

        if (free_nodes.items[i].awaits_probes)
            broker_plan_postpone(planner->plan, BROKER_POD, name, "its node's first probe results");
        else if (broker_plan_needs(planner->plan, BROKER_POD, name))
            broker_plan_create(planner->plan, BROKER_POD,
                               manifest_of_pod(snapshot->configuration, snapshot->instance, node),
                               node);
    }

    for (size_t i = missing + terminating; i < free_nodes.count; i++) {
        planner->spare_nodes++;
        if (!free_nodes.items[i].has_failed_before)
            planner->untried_spare_nodes++;
    }
    free(free_nodes.items);
    return missing;
}

/* NULL if it stays. */
static const char *why_pod_leaves(const struct pod_planner *planner, const struct broker *pod,
                                  size_t capacity)
{
    const struct member *member = membership_find(planner->membership, pod->node);

    if (pod->object.terminating)
        return "it is terminating";
    if (capacity == 0)
        return "the Configuration wants no broker Pods";
    if (!member)
        return "its node was dropped from the Instance";

    /* It uses nothing, and would only run again elsewhere. */
    return broker_is_finished(pod) ? NULL : placement_why_leave(planner->snapshot, pod->node);
}

void pods_plan(const struct instance_snapshot *snapshot, const struct membership *membership,
               size_t capacity, struct broker_plan *plan)
{
    struct pod_planner planner = { .snapshot = snapshot, .membership = membership, .plan = plan };
    cleanup_free const struct broker **staying = NULL;
    size_t staying_count = 0;
    size_t leaving_count = 0;

    for (size_t i = 0; i < snapshot->broker_count; i++) {
        const struct broker *pod = snapshot->brokers[i];

        if (!is_broker_pod(pod) || pod_is_stranded(snapshot, pod))
            continue;

        const char *why_leave = why_pod_leaves(&planner, pod, capacity);

        if (why_leave) {
            leaving_count++;
            broker_plan_delete(plan, pod, why_leave);
        } else {
            *ARRAY_APPEND(staying, staying_count) = pod;
        }
    }

    if (capacity == 0)
        return;
    if (staying_count > capacity) {
        trim(&planner, staying, staying_count);
        return;
    }

    /* A Pod that is leaving still holds its slot, and its successor would only wait for it. */
    size_t existing = staying_count + leaving_count;
    size_t missing = fill(&planner, capacity - MIN(existing, capacity), leaving_count);
    if (existing + missing == 0)
        placement_explain(snapshot, membership, plan);

    for (size_t i = 0; i < staying_count; i++)
        reconcile_pod(&planner, staying[i]);
}

bool pods_block_rollout(const struct instance_snapshot *snapshot,
                        const struct membership *membership, const struct broker_plan *plan)
{
    if (plan->missing.count > 0 || plan->rollout_is_refused || plan->workloads_are_unknown)
        return true;

    for (size_t i = 0; i < snapshot->broker_count; i++) {
        const struct broker *pod = snapshot->brokers[i];

        if (!is_broker_pod(pod) || broker_is_well(pod) || pod_is_stranded(snapshot, pod))
            continue;

        /* A Pod whose device or node is away says nothing about the spec. */
        const struct member *member = membership_find(membership, pod->node);
        if (member && member->standing == STANDING_HEALTHY && node_view_is_ready(member->view))
            return true;
    }
    return false;
}
