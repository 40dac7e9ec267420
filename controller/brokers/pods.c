#include "controller/brokers/pods.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "common/model/manifests.h"
#include "controller/brokers/availability.h"
#include "controller/brokers/handing_over.h"
#include "controller/brokers/moves.h"
#include "controller/brokers/placement.h"
#include "controller/brokers/replacement.h"

struct pod_planner {
    const struct instance_snapshot *snapshot;
    const struct membership *membership;
    struct broker_plan *plan;

    /* Free eligible nodes that neither a missing nor a terminating Pod will need. */
    struct candidates spare;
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

    if (placement_why_leave(planner->snapshot, pod->node))
        return 0;
    return 1 + (broker_is_well(pod) ? 2 : 0) + (member->standing == STANDING_HEALTHY ? 1 : 0);
}

static void trim(const struct pod_planner *planner, const struct broker **pods, size_t count)
{
    const struct broker *least = pods[0];

    for (size_t i = 1; i < count; i++) {
        if (worth(planner, pods[i]) <= worth(planner, least))
            least = pods[i];
    }
    broker_plan_delete(planner->plan, least,
                       planner->snapshot->configuration->has_replicas
                           ? "there are more brokers than brokerSpec.replicas"
                           : "there are more brokers than the capacity");
}

static void adopt(const struct pod_planner *planner, const struct broker *pod)
{
    const struct instance_snapshot *snapshot = planner->snapshot;
    cleanup_json struct json *manifest =
        pod->lacks_labels ? manifest_of_pod(snapshot->configuration, snapshot->instance, pod->node)
                          : NULL;

    broker_plan_adopt(planner->plan, pod, replacement_notes(snapshot, BROKER_POD),
                      json_at(manifest, "metadata", "labels"));
}

static void keep_outdated(const struct pod_planner *planner, const struct broker *pod,
                          const struct member *member, const char *why)
{
    struct broker_plan *plan = planner->plan;
    cleanup_free char *obstacle = placement_describe(planner->snapshot, member);

    rollout_vote_snag(&plan->vote,
                      broker_is_excused(planner->membership, pod) ? SNAG_WAITING : SNAG_STUCK,
                      "Pod %s is kept because %s", pod->object.name, obstacle);
    if (!plan->rollout_remark)
        plan->rollout_remark = xasprintf("It is out of date, as %s; but Pod %s is kept because %s.",
                                         why, pod->object.name, obstacle);
}

/* Returns whether it is to be replaced on purpose, now or in its turn. */
static bool roll(const struct pod_planner *planner, const struct broker *pod,
                 const struct member *member)
{
    const struct instance_snapshot *snapshot = planner->snapshot;
    struct broker_plan *plan = planner->plan;
    bool may_stay = placement_obstacle(snapshot, member) == OBSTACLE_NONE;
    const char *outdated = replacement_cause(snapshot, pod, plan);
    /* A finished one uses nothing, and would only run again elsewhere. */
    const char *drained = broker_is_finished(pod) ? NULL : placement_why_leave(snapshot, pod->node);
    struct replacement replacement = { pod, text_or(drained, outdated) };

    if (!may_stay && planner->spare.count > 0)
        replacement.to = planner->spare.items[0].member->name;

    if (!replacement.why) {
        replacement.to = moves_better_node(snapshot, pod, member, planner->spare);
        replacement.why = "the brokers are being rebalanced";
        replacement.is_rebalance = true;
        if (!replacement.to)
            return false;
    } else if (!drained && !may_stay && !replacement.to) {
        /* Even an old Pod is better than none. */
        keep_outdated(planner, pod, member, outdated);
        return false;
    }

    /* Or its successor would not follow. */
    const char *awaited = placement_awaited_for_dra(
        snapshot, snapshot_node(snapshot, text_or(replacement.to, pod->node)));

    if (!drained && awaited) {
        rollout_vote_snag(&plan->vote, SNAG_WAITING,
                          "Pod %s is kept while its successor would wait for %s", pod->object.name,
                          awaited);
        return false;
    }

    plan->vote.counts.to_move += outdated ? 0 : 1;
    if (outdated)
        text_replace(&plan->rollout_remark, "It is out of date, and waits for its turn; the "
                                            "Configuration's BrokersUpdated tells more.");
    replacement_plan(snapshot, replacement, plan);
    return true;
}

static void reconcile_pod(const struct pod_planner *planner, const struct broker *pod)
{
    const struct instance_snapshot *snapshot = planner->snapshot;
    const struct member *member = membership_find(planner->membership, pod->node);
    struct broker_plan *plan = planner->plan;

    if (moves_rescue(snapshot, pod, member, planner->spare, plan) || roll(planner, pod, member))
        return;

    bool is_replaceable =
        placement_obstacle(snapshot, member) == OBSTACLE_NONE || planner->spare.count > 0;

    availability_count(snapshot, planner->membership, pod, plan);
    if (is_replaceable && pod->state == BROKER_FAILED) {
        /* Until then it stays, to show why it failed. */
        int64_t replace_at_ms =
            broker_backoff_get(plan->context->backoff, pod->object.name)->replace_at_ms;

        if (moment_reached(plan->now, replace_at_ms, &plan->recheck_ms))
            broker_plan_delete(plan, pod, "it has failed");
    } else if (is_replaceable && pod->crash_looping && member->has_returned) {
        broker_plan_delete(plan, pod, "it was in a crash loop and its device has returned");
    } else {
        adopt(planner, pod);
    }
}

static void plan_missing_pod(const struct pod_planner *planner, const struct candidate *candidate)
{
    const struct instance_snapshot *snapshot = planner->snapshot;
    struct broker_plan *plan = planner->plan;
    const char *node = candidate->member->name;
    cleanup_free char *name = broker_pod_name(snapshot->instance, node);
    const char *awaited = placement_awaited_for_dra(snapshot, candidate->member->view);

    if (candidate->awaits_probes)
        broker_plan_postpone(plan, BROKER_POD, name, "its node's first probe results");
    else if (awaited)
        broker_plan_postpone(plan, BROKER_POD, name, awaited);
    else if (handover_holds_up(snapshot, node, plan))
        broker_plan_postpone(plan, BROKER_POD, name, "its predecessor's slot");
    else if (broker_plan_needs(plan, BROKER_POD, name))
        broker_plan_create(plan, BROKER_POD,
                           manifest_of_pod(snapshot->configuration, snapshot->instance, node),
                           node);
}

/* Plans the Pods that are missing, and notes the nodes that are left over. Returns how many. */
static size_t fill(struct pod_planner *planner, struct candidates free_nodes, size_t vacancies,
                   size_t leaving)
{
    const struct instance_snapshot *snapshot = planner->snapshot;
    size_t missing = MIN(vacancies, free_nodes.count);
    size_t needed = MIN(missing + leaving, free_nodes.count);

    for (size_t i = 0; i < missing; i++) {
        /* Only the last vacancy is worth keeping for a node that has yet to report. */
        if (i + 1 == vacancies &&
            placement_awaits_peer(snapshot, &free_nodes.items[i], planner->plan))
            broker_plan_postpone(planner->plan, BROKER_POD, "for the device",
                                 "other nodes to report it");
        else
            plan_missing_pod(planner, &free_nodes.items[i]);
    }
    if (needed < free_nodes.count)
        planner->spare =
            (struct candidates){ free_nodes.items + needed, free_nodes.count - needed };
    return missing;
}

/* NULL if it stays, for now at least. */
static const char *why_pod_leaves(const struct pod_planner *planner, const struct broker *pod,
                                  size_t replicas)
{
    if (broker_plan_is_leaving(planner->plan, pod))
        return "it is terminating";
    if (replicas == 0)
        return "the Configuration wants no broker Pods";
    return membership_find(planner->membership, pod->node)
               ? NULL
               : "its node was dropped from the Instance";
}

/* Its slot is freed, but the scheduler counts its claim for as long as the Pod exists. */
static bool blocks_a_slot(const struct instance_snapshot *snapshot, const struct broker *pod)
{
    return snapshot->configuration->uses_dra && snapshot->instance->shared && is_broker_pod(pod) &&
           pod->object.terminating && !pod->is_forced_out &&
           node_view_is_dead(snapshot_node(snapshot, pod->node));
}

void pods_plan(const struct instance_snapshot *snapshot, const struct membership *membership,
               size_t replicas, struct broker_plan *plan)
{
    struct pod_planner planner = { .snapshot = snapshot, .membership = membership, .plan = plan };
    cleanup_free const struct broker **staying = NULL;
    size_t staying_count = 0;
    size_t leaving_count = 0;

    for (size_t i = 0; i < snapshot->broker_count; i++) {
        const struct broker *pod = snapshot->brokers[i];

        if (blocks_a_slot(snapshot, pod))
            broker_plan_force_out(plan, pod, "its node is dead, and its claim keeps a slot");
        if (!is_broker_pod(pod) || pod_is_stranded(snapshot, pod))
            continue;

        const char *why_leave = why_pod_leaves(&planner, pod, replicas);

        if (why_leave) {
            leaving_count++;
            broker_plan_delete(plan, pod, why_leave);
            availability_count_leaving(snapshot, pod, plan);
        } else {
            *ARRAY_APPEND(staying, staying_count) = pod;
        }
    }

    /* A Pod that is leaving still holds its slot, and its successor would only wait for it. */
    size_t existing = staying_count + leaving_count;

    plan->vote.counts.wanted += (uint32_t)MIN(existing, replicas);
    if (replicas == 0)
        return;
    if (staying_count > replicas) {
        trim(&planner, staying, staying_count);
        return;
    }

    struct candidates free_nodes = placement_free_nodes(snapshot, membership, plan);

    if (staying_count < replicas)
        handover_follow(snapshot, membership, free_nodes, plan);
    if (existing + fill(&planner, free_nodes, replicas - MIN(existing, replicas), leaving_count) ==
        0)
        placement_explain(snapshot, membership, plan);
    for (size_t i = 0; i < staying_count; i++)
        reconcile_pod(&planner, staying[i]);
    free(free_nodes.items);
}
