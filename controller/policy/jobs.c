#include "controller/policy/jobs.h"

#include "common/model/names.h"
#include "controller/policy/manifests.h"
#include "controller/policy/placement.h"

static bool has_eligible_node(const struct instance_snapshot *snapshot,
                              const struct membership *membership)
{
    for (size_t i = 0; i < membership->count; i++) {
        if (placement_obstacle(snapshot, &membership->members[i]) == OBSTACLE_NONE)
            return true;
    }
    return false;
}

/* NULL if the Job may stay. */
static const char *why_replace(const struct instance_snapshot *snapshot, const struct broker *job)
{
    bool is_finished = job->state == BROKER_SUCCEEDED || job->state == BROKER_FAILED;

    if (broker_note_differs(job->spec_hash, snapshot->configuration->job.hash))
        return "the broker spec was edited";
    if (!is_finished &&
        broker_note_differs(job->device_revision, snapshot->instance->device_revision))
        return "the device's properties have changed";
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
        if (!is_wanted)
            broker_plan_delete(plan, job, "the Configuration wants no broker Job");
        else if (can_place && why_replace(snapshot, job))
            broker_plan_delete(plan, job, why_replace(snapshot, job));
        else
            broker_plan_adopt(plan, job, configuration->job.hash,
                              snapshot->instance->device_revision);
    }

    if (!is_wanted || exists)
        return;
    if (!can_place) {
        placement_explain(snapshot, membership, plan);
        return;
    }

    cleanup_free char *name =
        name_of_broker_job(snapshot->instance->object.name, configuration->object.generation);
    if (broker_plan_needs(plan, BROKER_JOB, name))
        broker_plan_create(plan, BROKER_JOB, manifest_of_job(configuration, snapshot->instance),
                           NULL);
}
