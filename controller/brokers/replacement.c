#include "controller/brokers/replacement.h"

#include "common/base/text.h"
#include "common/kube/reply.h"
#include "controller/brokers/availability.h"
#include "controller/brokers/handing_over.h"

/* A budget's status lags behind its Pods, so the first refusals mean little. */
#define LASTING_REFUSALS 4

struct broker_notes replacement_notes(const struct instance_snapshot *snapshot,
                                      enum broker_kind kind)
{
    const struct configuration *configuration = snapshot->configuration;

    return (struct broker_notes){
        .spec_hash = kind == BROKER_JOB ? configuration->job.hash : configuration->pod.hash,
        .device_revision = snapshot->instance->device_revision,
        .properties_hash = configuration->broker_properties_fingerprint,
    };
}

static bool has_old_device(const struct instance_snapshot *snapshot, const struct broker *broker)
{
    return !broker_is_finished(broker) &&
           broker_note_differs(broker->device_revision, snapshot->instance->device_revision);
}

bool replacement_is_urgent(const struct instance_snapshot *snapshot, const struct broker *broker)
{
    return snapshot->memory->changed_by_itself && has_old_device(snapshot, broker);
}

const char *replacement_cause(const struct instance_snapshot *snapshot, const struct broker *broker,
                              struct broker_plan *plan)
{
    struct broker_notes notes = replacement_notes(snapshot, broker->kind);
    struct broker_counts *counts = &plan->vote.counts;

    if (broker_note_differs(broker->spec_hash, notes.spec_hash)) {
        counts->of_old_spec++;
        return "the broker spec was edited";
    }
    if (has_old_device(snapshot, broker)) {
        counts->of_old_device += replacement_is_urgent(snapshot, broker) ? 0 : 1;
        return "the device's properties have changed";
    }
    if (!broker_is_finished(broker) &&
        broker_note_differs(broker->properties_hash, notes.properties_hash))
        counts->of_old_properties++;
    return NULL;
}

/* Returns whether it is backing off. */
static bool note_refusal(const struct broker *broker, const struct write_record *record,
                         struct broker_plan *plan)
{
    bool is_from_budget = kube_refusal_is_from_budget(record->refusal);
    bool backs_off = !moment_reached(plan->now, record->retry_at_ms, &plan->recheck_ms);
    enum snag snag = record->failures < LASTING_REFUSALS ? SNAG_WAITING : SNAG_STUCK;

    if (record->refusal && !is_from_budget) {
        write_history_quote(plan->context->writes, record->target, &plan->blocked);
        snag = SNAG_STUCK;
    }
    if (record->refusal)
        rollout_vote_snag(&plan->vote, snag, "%s %s cannot be evicted: %s",
                          broker_resources[broker->kind].kind, broker->object.name,
                          record->refusal);

    /* One that got no answer may have taken effect. */
    if (backs_off && record->refusal)
        plan->vote.counts.backing_off++;
    else if (backs_off)
        plan->vote.counts.in_flight++;
    return backs_off;
}

static const struct broker *live_pod_of(const struct instance_snapshot *snapshot,
                                        const struct broker *job)
{
    for (size_t i = 0; i < snapshot->broker_count; i++) {
        const struct broker *pod = snapshot->brokers[i];

        if (text_equal(pod->owner_uid, job->object.uid) && pod->state == BROKER_READY)
            return pod;
    }
    return NULL;
}

static void take_turn(const struct instance_snapshot *snapshot, struct replacement replacement,
                      bool was_refused, struct broker_plan *plan)
{
    const struct broker *broker = replacement.broker;
    const struct broker *pod = broker->kind == BROKER_JOB ? live_pod_of(snapshot, broker) : broker;

    /* A move is announced only once it is known to be allowed. */
    bool is_trial = was_refused && pod == broker;

    plan->has_used_turn = true;
    if (is_trial)
        plan->vote.counts.backing_off++;
    else
        plan->vote.counts.in_flight++;

    bool is_plain =
        snapshot->needs_no_eviction && !was_refused && !replacement.to &&
        !broker_plan_last_try(plan, BROKER_DELETE, broker->kind, broker->object.name)->refusal;

    if (!pod || is_plain)
        broker_plan_delete(plan, broker, replacement.why);
    else if (is_trial || !replacement.to ||
             handover_prepare(snapshot, pod, replacement.to, replacement.is_rebalance, plan))
        broker_plan_evict(plan, broker, pod, is_trial, replacement.why);
}

void replacement_plan(const struct instance_snapshot *snapshot, struct replacement replacement,
                      struct broker_plan *plan)
{
    const struct broker *broker = replacement.broker;
    const struct write_record *record =
        broker_plan_last_try(plan, BROKER_EVICT, broker->kind, broker->object.name);

    if (!broker_is_working(snapshot, broker, plan) || replacement_is_urgent(snapshot, broker)) {
        broker_plan_delete(plan, broker, replacement.why);
        availability_count_leaving(snapshot, broker, plan);
        return;
    }
    if (note_refusal(broker, record, plan))
        return;

    /* A move keeps its turn while it is announced. */
    bool is_announced = replacement.to && !record->refusal && handover_target(snapshot, broker);
    bool has_turn = snapshot->has_rollout_turn || is_announced;

    if (plan->has_used_turn)
        return;
    plan->vote.wants_turn = !has_turn;
    if (has_turn)
        take_turn(snapshot, replacement, record->refusal != NULL, plan);
}

void replacement_by_other_kind(const struct instance_snapshot *snapshot,
                               const struct broker *broker, struct broker_plan *plan)
{
    plan->vote.counts.wanted++;
    plan->vote.counts.of_old_spec++;
    replacement_plan(snapshot, (struct replacement){ broker, "the broker spec was edited" }, plan);
}
