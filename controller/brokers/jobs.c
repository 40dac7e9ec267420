#include "controller/brokers/jobs.h"

#include "common/base/text.h"
#include "common/model/manifests.h"
#include "common/model/names.h"
#include "controller/brokers/placement.h"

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

/* NULL if the Job may stay. */
static const char *why_replace(const struct instance_snapshot *snapshot, const struct broker *job)
{
    cleanup_free char *closed = strlist_join(&snapshot->closed_nodes, ",");

    if (broker_note_differs(job->spec_hash, snapshot->configuration->job.hash))
        return "the broker spec was edited";
    if (broker_is_finished(job))
        return NULL;
    if (broker_note_differs(job->device_revision, snapshot->instance->device_revision))
        return "the device's properties have changed";
    if (broker_note_differs(job->avoided_nodes, closed) && is_unschedulable(snapshot, job))
        return "it is unschedulable, and other nodes are cordoned than when it was made";
    return NULL;
}

void jobs_plan(const struct instance_snapshot *snapshot, const struct membership *membership,
               bool is_wanted, struct broker_plan *plan)
{
    const struct configuration *configuration = snapshot->configuration;
    bool can_place = is_wanted && has_eligible_node(snapshot, membership);
    bool exists = false;

    for (size_t i = 0; i < snapshot->broker_count; i++) {
        const struct broker *job = snapshot->brokers[i];

        if (job->kind != BROKER_JOB)
            continue;

        exists = true;

        const char *why =
            is_wanted ? why_drain(snapshot, job) : "the Configuration wants no broker Job";
        if (!why && can_place)
            why = why_replace(snapshot, job);

        if (why)
            broker_plan_delete(plan, job, why);
        else
            broker_plan_adopt(plan, job, configuration->job.hash,
                              snapshot->instance->device_revision, NULL);
    }

    if (!is_wanted || exists)
        return;
    if (!can_place) {
        placement_explain(snapshot, membership, plan);
        return;
    }

    cleanup_free char *new_name =
        name_of_broker_job(snapshot->instance->object.name, configuration->object.generation);

    /* An edit gives the Job a new name, but one that no cache shows must not get a second. */
    const char *name =
        text_or(broker_backoff_find_unlabelled(plan->context->backoff, BROKER_JOB), new_name);
    if (broker_plan_needs(plan, BROKER_JOB, name))
        broker_plan_create(
            plan, BROKER_JOB,
            manifest_of_job(configuration, snapshot->instance, name, &snapshot->closed_nodes),
            NULL);
}
