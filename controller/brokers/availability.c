#include "controller/brokers/availability.h"

#include "common/base/text.h"
#include "controller/brokers/verdict.h"

/* As a Deployment's progress deadline. A large image can take this long on a thin line. */
#define SLOWEST_START_MS (10 * MINUTE_MS)

bool broker_is_working(const struct instance_snapshot *snapshot, const struct broker *broker,
                       struct broker_plan *plan)
{
    cleanup_verdict struct verdict verdict = verdict_on_broker(snapshot, broker, plan);

    return broker->state == BROKER_READY && !verdict.cause;
}

static bool has_device(const struct member *member)
{
    return member && member->standing == STANDING_HEALTHY && member->probes != PROBES_FAILING &&
           node_view_is_ready(member->view);
}

/* A broker whose device or node is away says nothing about a roll. */
static bool is_excused(const struct membership *membership, const struct broker *broker)
{
    if (broker->kind == BROKER_POD)
        return !has_device(membership_find(membership, broker->node));
    for (size_t i = 0; i < membership->count; i++) {
        if (has_device(&membership->members[i]))
            return false;
    }
    return true;
}

static bool has_been_ready_for_long(const struct instance_snapshot *snapshot,
                                    const struct broker *broker, struct broker_plan *plan)
{
    const struct member_memory *member = instance_memory_member(snapshot->memory, broker->node);
    int64_t min_ready_ms = snapshot->configuration->rollout.min_ready_ms;

    /* The time in its status is by its node's clock, which may be far off. */
    if (member && member->broker_ready_ms != 0)
        return moment_reached(plan->now, member->broker_ready_ms + min_ready_ms, &plan->recheck_ms);
    return min_ready_ms == 0 ||
           moment_reached_wall(plan->now, broker->object.created_ms + min_ready_ms,
                               &plan->recheck_ms);
}

static bool is_only_slow(const struct broker *broker, const struct verdict *verdict,
                         struct broker_plan *plan)
{
    return verdict->is_passing ||
           (broker->wait == WAIT_FOR_START && text_equal(verdict->cause, broker->cause) &&
            !moment_reached_wall(plan->now, broker->object.created_ms + SLOWEST_START_MS,
                                 &plan->recheck_ms));
}

static void note_snag(struct broker_plan *plan, enum snag snag, const struct broker *broker,
                      const char *cause)
{
    rollout_vote_snag(&plan->vote, snag, "%s %s %s", broker_resources[broker->kind].kind,
                      broker->object.name, cause);
}

void availability_count(const struct instance_snapshot *snapshot,
                        const struct membership *membership, const struct broker *broker,
                        struct broker_plan *plan)
{
    if (broker->state == BROKER_SUCCEEDED || is_excused(membership, broker))
        return;

    cleanup_verdict struct verdict verdict = verdict_on_broker(snapshot, broker, plan);

    if (!verdict.cause && has_been_ready_for_long(snapshot, broker, plan))
        return;

    plan->vote.counts.unavailable++;
    plan->vote.youngest_ms = MAX(plan->vote.youngest_ms, broker->object.created_ms);
    if (verdict.cause && !is_only_slow(broker, &verdict, plan))
        note_snag(plan, SNAG_FAILING, broker, verdict.cause);
    else if (broker->restarts > 0)
        note_snag(plan, SNAG_FAILING, broker,
                  "has restarted, and has yet to stay Ready for rollout.minReadySeconds");
}

void availability_count_leaving(const struct instance_snapshot *snapshot,
                                const struct broker *broker, struct broker_plan *plan)
{
    cleanup_verdict struct verdict verdict = verdict_on_broker(snapshot, broker, plan);
    const char *refusal =
        broker_plan_last_try(plan, BROKER_DELETE, broker->kind, broker->object.name)->refusal;

    plan->vote.counts.in_flight++;
    if (broker->object.terminating && !verdict.is_passing)
        note_snag(plan, SNAG_BLOCKED, broker, verdict.cause);
    else if (!broker->object.terminating && refusal)
        rollout_vote_snag(&plan->vote, SNAG_BLOCKED, "%s cannot be deleted: %s",
                          broker->object.name, refusal);
}

void availability_count_missing(struct broker_plan *plan)
{
    plan->vote.counts.wanted += (uint32_t)plan->missing.count;
    plan->vote.counts.in_flight += (uint32_t)plan->missing.count;
    if (plan->refusals.count > 0)
        rollout_vote_snag(&plan->vote, SNAG_BLOCKED, "%s", plan->refusals.items[0]);
    else if (plan->is_backing_off)
        rollout_vote_snag(&plan->vote, SNAG_BLOCKED, "%s keeps failing or being deleted",
                          plan->missing.items[0]);
}
