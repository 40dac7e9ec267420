#include "controller/brokers/jobs.h"

#include "common/base/text.h"
#include "common/model/manifests.h"
#include "common/model/names.h"
#include "controller/brokers/availability.h"
#include "controller/brokers/placement.h"
#include "controller/brokers/replacement.h"

static bool has_eligible_node(const struct instance_snapshot *snapshot,
                              const struct membership *membership)
{
    for (size_t i = 0; i < membership->count; i++) {
        if (placement_obstacle(snapshot, &membership->members[i]) == OBSTACLE_NONE)
            return true;
    }
    return false;
}

static bool is_live_pod_of(const struct broker *pod, const struct broker *job)
{
    return text_equal(pod->owner_uid, job->object.uid) && !broker_has_ended(pod);
}

/* NULL if the Job may stay. */
static const char *why_drain(const struct instance_snapshot *snapshot, const struct broker *job)
{
    const char *why = placement_why_leave(snapshot, "");

    for (size_t i = 0; !why && i < snapshot->broker_count; i++) {
        const struct broker *pod = snapshot->brokers[i];

        if (is_live_pod_of(pod, job))
            why = placement_why_leave(snapshot, pod->node);
    }
    return broker_is_finished(job) ? NULL : why;
}

static bool is_unschedulable(const struct instance_snapshot *snapshot, const struct broker *job)
{
    bool any_waits = false;

    for (size_t i = 0; i < snapshot->broker_count; i++) {
        const struct broker *pod = snapshot->brokers[i];

        if (!is_live_pod_of(pod, job))
            continue;
        if (pod->unschedulable_since_ms == 0)
            return false;
        any_waits = true;
    }
    return any_waits;
}

static bool avoids_other_nodes(const struct instance_snapshot *snapshot, const struct broker *job)
{
    cleanup_free char *closed = strlist_join(&snapshot->closed_nodes, ",");

    return !broker_is_finished(job) && broker_note_differs(job->avoided_nodes, closed);
}

static void reconcile_job(const struct instance_snapshot *snapshot,
                          const struct membership *membership, const struct broker *job,
                          struct broker_plan *plan)
{
    bool can_place =
        has_eligible_node(snapshot, membership) && !placement_awaited_for_dra(snapshot, NULL);
    const char *outdated = replacement_cause(snapshot, job, plan);
    const char *drained = why_drain(snapshot, job);

    if (drained || (outdated && can_place)) {
        plan->vote.counts.to_move += outdated ? 0 : 1;
        replacement_plan(snapshot, (struct replacement){ job, text_or(drained, outdated) }, plan);
        return;
    }

    availability_count(snapshot, membership, job, plan);
    if (outdated)
        rollout_vote_snag(
            &plan->vote, broker_is_excused(membership, job) ? SNAG_WAITING : SNAG_STUCK,
            "Job %s is kept because no node can take its successor", job->object.name);
    if (can_place && avoids_other_nodes(snapshot, job) && is_unschedulable(snapshot, job))
        broker_plan_delete(
            plan, job, "it is unschedulable, and other nodes are cordoned than when it was made");
    else
        broker_plan_adopt(plan, job, replacement_notes(snapshot, BROKER_JOB), NULL);
}

void jobs_plan(const struct instance_snapshot *snapshot, const struct membership *membership,
               bool is_wanted, struct broker_plan *plan)
{
    const struct configuration *configuration = snapshot->configuration;

    bool exists = false;

    for (size_t i = 0; i < snapshot->broker_count; i++) {
        const struct broker *job = snapshot->brokers[i];

        if (job->kind != BROKER_JOB)
            continue;

        exists = true;

        plan->vote.counts.wanted += is_wanted ? 1 : 0;
        if (is_wanted && !job->object.terminating) {
            reconcile_job(snapshot, membership, job, plan);
        } else {
            broker_plan_delete(plan, job, "the Configuration wants no broker Job");
            availability_count_leaving(snapshot, job, plan);
        }
    }

    if (!is_wanted || exists)
        return;
    if (!has_eligible_node(snapshot, membership)) {
        placement_explain(snapshot, membership, plan);
        return;
    }

    cleanup_free char *new_name =
        name_of_broker_job(snapshot->instance->object.name, configuration->object.generation);

    /* An edit gives the Job a new name, but one that no cache shows must not get a second. */
    const char *name =
        text_or(broker_backoff_find_unlabelled(plan->context->backoff, BROKER_JOB), new_name);
    if (placement_awaited_for_dra(snapshot, NULL))
        broker_plan_postpone(plan, BROKER_JOB, name, placement_awaited_for_dra(snapshot, NULL));
    else if (broker_plan_needs(plan, BROKER_JOB, name))
        broker_plan_create(
            plan, BROKER_JOB,
            manifest_of_job(configuration, snapshot->instance, name, &snapshot->closed_nodes),
            NULL);
}
