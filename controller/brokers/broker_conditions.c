#include "controller/brokers/broker_conditions.h"

#include <stdlib.h>

#include "common/base/buffer.h"
#include "common/base/text.h"
#include "controller/brokers/pods.h"
#include "controller/status/message.h"

static bool counts(const struct instance_snapshot *snapshot, const struct broker *broker)
{
    return broker->owner == OWNED_BY_INSTANCE && !pod_is_stranded(snapshot, broker);
}

static const char *kind_name(const struct broker *broker)
{
    return broker_resources[broker->kind].kind;
}

static void add_unscheduled(const struct condition_builder *builder, const struct broker_plan *plan)
{
    cleanup_strlist struct strlist causes = { 0 };
    const char *reason = plan->unplaceable_reason;

    if (plan->waiting.count > 0)
        reason = REASON_RESOURCES_MISSING;
    if (plan->refusals.count > 0)
        reason = REASON_CREATE_FAILED;

    strlist_add_all(&causes, &plan->refusals);
    strlist_add_all(&causes, &plan->waiting);
    if (plan->unplaceable_cause)
        strlist_addf(&causes, "no node can take a broker: %s", plan->unplaceable_cause);
    strlist_add_all(&causes, &plan->unwatched);

    cleanup_free char *message = message_of_clauses(&causes);
    condition_builder_add(builder, CONDITION_BROKER_SCHEDULED,
                          reason ? CONDITION_FALSE : CONDITION_UNKNOWN,
                          text_or(reason, REASON_WATCH_FAILED), "%s", message);
}

void broker_scheduled_add_condition(const struct condition_builder *builder,
                                    const struct instance_snapshot *snapshot,
                                    const struct broker_plan *plan)
{
    cleanup_strlist struct strlist existing = { 0 };

    if (plan->refusals.count > 0 || plan->waiting.count > 0 || plan->unplaceable_cause ||
        plan->unwatched.count > 0) {
        add_unscheduled(builder, plan);
        return;
    }

    for (size_t i = 0; i < snapshot->broker_count; i++) {
        const struct broker *broker = snapshot->brokers[i];

        if (counts(snapshot, broker))
            strlist_addf(&existing, "%s %s", kind_name(broker), broker->object.name);
    }

    cleanup_free char *names = message_names(&existing, MAX_LISTED);
    condition_builder_add(builder, CONDITION_BROKER_SCHEDULED, CONDITION_TRUE,
                          REASON_ALL_RESOURCES_SCHEDULED, "%s %s.", names,
                          existing.count == 1 ? "exists" : "exist");
}

/* A Job's own status has only counts. The cause is in a Pod: a current one, else a failed one. */
static const struct broker *culprit_of_job(const struct instance_snapshot *snapshot,
                                           const struct broker *job)
{
    const struct broker *culprit = NULL;

    for (size_t i = 0; i < snapshot->broker_count; i++) {
        const struct broker *pod = snapshot->brokers[i];

        if (text_equal(pod->owner_uid, job->object.uid) && !broker_is_well(pod) &&
            (!culprit || (culprit->state == BROKER_FAILED && pod->state != BROKER_FAILED)))
            culprit = pod;
    }
    return culprit;
}

static void add_culprit(struct strlist *causes, const struct instance_snapshot *snapshot,
                        const struct broker *broker)
{
    cleanup_buffer struct buffer clause = { 0 };
    const struct broker *pod = broker->kind == BROKER_JOB ? culprit_of_job(snapshot, broker) : NULL;

    buffer_printf(&clause, "%s %s", kind_name(broker), broker->object.name);
    if (broker->node)
        buffer_printf(&clause, " on %s", broker->node);
    buffer_printf(&clause, " %s", broker->cause);
    if (pod)
        buffer_printf(&clause, ", and its Pod %s %s", pod->object.name, pod->cause);
    strlist_add(causes, buffer_text(&clause));
}

static void add_all_ready(const struct condition_builder *builder, const struct strlist *well,
                          const struct broker_plan *plan)
{
    cleanup_free char *clauses = message_clauses(well, MAX_LISTED);

    condition_builder_add(builder, CONDITION_BROKER_READY, CONDITION_TRUE,
                          REASON_ALL_RESOURCES_READY, "%s.%s%s", clauses,
                          plan->rollout_remark ? " " : "", text_or(plan->rollout_remark, ""));
}

void broker_ready_add_condition(const struct condition_builder *builder,
                                const struct instance_snapshot *snapshot,
                                const struct broker_plan *plan)
{
    cleanup_strlist struct strlist causes = { 0 };
    cleanup_strlist struct strlist well = { 0 };
    const char *reason = REASON_BROKER_NOT_READY;

    if (plan->workloads_are_unknown) {
        condition_builder_add(builder, CONDITION_BROKER_READY, CONDITION_UNKNOWN,
                              REASON_WATCH_FAILED, "The controller cannot see the brokers.");
        return;
    }

    for (size_t i = 0; i < snapshot->broker_count; i++) {
        const struct broker *broker = snapshot->brokers[i];

        if (!counts(snapshot, broker))
            continue;
        if (broker->state == BROKER_FAILED)
            reason = REASON_BROKER_FAILED;

        if (!broker_is_well(broker))
            add_culprit(&causes, snapshot, broker);
        else if (broker->kind != BROKER_SERVICE)
            strlist_addf(&well, "%s %s %s", kind_name(broker), broker->object.name,
                         broker->state == BROKER_READY ? "is Ready" : "has completed");
    }
    for (size_t i = 0; i < plan->missing.count; i++)
        strlist_addf(&causes, "%s does not exist", plan->missing.items[i]);

    if (causes.count == 0 && well.count > 0) {
        add_all_ready(builder, &well, plan);
        return;
    }

    for (size_t i = 0; causes.count == 0 && i < snapshot->broker_count; i++) {
        if (pod_is_stranded(snapshot, snapshot->brokers[i]))
            add_culprit(&causes, snapshot, snapshot->brokers[i]);
    }
    if (causes.count == 0)
        strlist_add(&causes, "No broker is running");

    cleanup_free char *message = message_of_clauses(&causes);
    condition_builder_add(builder, CONDITION_BROKER_READY, CONDITION_FALSE, reason, "%s", message);
}
