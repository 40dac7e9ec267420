#include "controller/brokers/broker_conditions.h"

#include <stdlib.h>

#include "common/base/buffer.h"
#include "common/base/text.h"
#include "common/model/message.h"
#include "controller/brokers/pods.h"
#include "controller/brokers/verdict.h"

static bool counts(const struct instance_snapshot *snapshot, const struct broker *broker)
{
    return broker->owner == OWNED_BY_INSTANCE && !pod_is_stranded(snapshot, broker);
}

static const char *kind_name(const struct broker *broker)
{
    return broker_resources[broker->kind].kind;
}

static enum condition_weight weight_of_unscheduled(const struct instance_snapshot *snapshot,
                                                   const struct broker_plan *plan)
{
    if (plan->refusals.count > 0 || plan->unwatched.count > 0 || plan->is_backing_off)
        return WEIGHT_FAULT;
    if (!plan->unplaceable_cause)
        return WEIGHT_PASSING;
    if (snapshot->dra.problem)
        return WEIGHT_CONSEQUENCE;
    return snapshot->instance->status.healthy_nodes.count > 0 ? WEIGHT_FAULT : WEIGHT_CONSEQUENCE;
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
        condition_builder_weigh(builder, weight_of_unscheduled(snapshot, plan));
        return;
    }

    for (size_t i = 0; i < snapshot->broker_count; i++) {
        const struct broker *broker = snapshot->brokers[i];

        if (counts(snapshot, broker))
            strlist_addf(&existing, "%s %s", kind_name(broker), broker->object.name);
    }

    cleanup_free char *names = message_names(&existing, MAX_LISTED);
    const struct configuration *configuration = snapshot->configuration;
    bool is_short =
        configuration->has_replicas && plan->vote.counts.wanted < configuration->replicas;
    condition_builder_add(
        builder, CONDITION_BROKER_SCHEDULED, CONDITION_TRUE, REASON_ALL_RESOURCES_SCHEDULED,
        "%s %s.%s", names, existing.count == 1 ? "exists" : "exist",
        is_short ? " Too few nodes can take one for all of brokerSpec.replicas." : "");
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

/* The brokers that serve, and why the others do not. */
struct roll_call {
    const struct instance_snapshot *snapshot;
    struct broker_plan *plan;
    struct strlist well;
    struct strlist causes;
    bool has_fault;
};

static void roll_call_done(struct roll_call *call)
{
    strlist_done(&call->well);
    strlist_done(&call->causes);
}

static struct verdict judge(const struct roll_call *call, const struct broker *broker)
{
    return verdict_on_broker(call->snapshot, broker, call->plan);
}

/* A Pod counts as ready between two crashes, or cut off from its device, and so does its Job. */
static const struct broker *seemingly_ready_pod_of(const struct roll_call *call,
                                                   const struct broker *job)
{
    for (size_t i = 0; job->state == BROKER_READY && i < call->snapshot->broker_count; i++) {
        const struct broker *pod = call->snapshot->brokers[i];

        if (pod->state != BROKER_READY || !text_equal(pod->owner_uid, job->object.uid))
            continue;

        cleanup_verdict struct verdict verdict = judge(call, pod);
        if (verdict.cause)
            return pod;
    }
    return NULL;
}

static void call_on(struct roll_call *call, const struct broker *broker)
{
    cleanup_verdict struct verdict verdict = judge(call, broker);
    cleanup_buffer struct buffer clause = { 0 };
    const struct broker *pod =
        broker->kind == BROKER_JOB ? seemingly_ready_pod_of(call, broker) : NULL;

    if (pod)
        text_replace(&verdict.cause, "is running");

    buffer_printf(&clause, "%s %s", kind_name(broker), broker->object.name);
    if (!verdict.cause) {
        if (broker->kind != BROKER_SERVICE)
            strlist_addf(&call->well, "%s %s", buffer_text(&clause),
                         broker->state == BROKER_READY ? "is Ready" : "has completed");
        return;
    }

    if (broker->node)
        buffer_printf(&clause, " on %s", broker->node);
    buffer_printf(&clause, " %s", verdict.cause);

    if (!pod && broker->kind == BROKER_JOB)
        pod = culprit_of_job(call->snapshot, broker);
    if (pod) {
        cleanup_verdict struct verdict of_pod = judge(call, pod);

        buffer_printf(&clause, ", and its Pod %s %s", pod->object.name, of_pod.cause);
        verdict.is_passing = of_pod.is_passing && broker->wait != WAIT_NONE;
    }
    call->has_fault |= !verdict.is_passing;
    strlist_add(&call->causes, buffer_text(&clause));
}

static void add_all_ready(const struct condition_builder *builder, const struct strlist *well,
                          const struct broker_plan *plan)
{
    cleanup_free char *clauses = message_clauses(well, MAX_LISTED);

    condition_builder_add(builder, CONDITION_BROKER_READY, CONDITION_TRUE,
                          REASON_ALL_RESOURCES_READY, "%s.%s%s", clauses,
                          plan->rollout_remark ? " " : "", text_or(plan->rollout_remark, ""));
}

static void add_not_ready(const struct condition_builder *builder, struct roll_call *call,
                          const char *reason)
{
    const struct instance_snapshot *snapshot = call->snapshot;
    const struct strlist *missing = &call->plan->missing;
    bool lacks_all = call->causes.count == 0 && missing->count == 0;

    for (size_t i = 0; lacks_all && i < snapshot->broker_count; i++) {
        if (pod_is_stranded(snapshot, snapshot->brokers[i]))
            call_on(call, snapshot->brokers[i]);
    }

    /* BrokerScheduled says why a broker does not exist. */
    bool is_consequence = call->causes.count == 0;
    for (size_t i = 0; is_consequence && call->plan->refusals.count == 0 && i < missing->count; i++)
        strlist_addf(&call->causes, "%s does not exist", missing->items[i]);
    if (call->causes.count == 0)
        strlist_add(&call->causes, call->plan->refusals.count > 0
                                       ? "Not all that is wanted runs; BrokerScheduled says why"
                                       : "No broker is running");

    cleanup_free char *message = message_of_clauses(&call->causes);
    condition_builder_add(builder, CONDITION_BROKER_READY, CONDITION_FALSE, reason, "%s", message);
    if (is_consequence)
        condition_builder_weigh(builder, WEIGHT_CONSEQUENCE);
    else if (!call->has_fault)
        condition_builder_weigh(builder, WEIGHT_PASSING);
}

void broker_ready_add_condition(const struct condition_builder *builder,
                                const struct instance_snapshot *snapshot, struct broker_plan *plan)
{
    CLEANUP(roll_call_done) struct roll_call call = { snapshot, plan };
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
        call_on(&call, broker);
    }

    if (call.causes.count == 0 && plan->missing.count == 0 && call.well.count > 0)
        add_all_ready(builder, &call.well, plan);
    else
        add_not_ready(builder, &call, reason);
}
