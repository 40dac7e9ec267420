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

bool broker_is_excused(const struct membership *membership, const struct broker *broker)
{
    if (broker->kind == BROKER_POD)
        return !has_device(membership_find(membership, broker->node));
    for (size_t i = 0; i < membership->count; i++) {
        if (has_device(&membership->members[i]))
            return false;
    }
    return true;
}

static const struct condition *stored_readiness(const struct instance_snapshot *snapshot)
{
    return conditions_find(&snapshot->instance->status.conditions, CONDITION_BROKER_READY);
}

/* The time in a Pod's status is by its node's clock, which may be far off. */
static bool has_been_ready_for_long(const struct instance_snapshot *snapshot,
                                    const struct broker *broker, struct broker_plan *plan)
{
    const struct member_memory *member = instance_memory_member(snapshot->memory, broker->node);
    const struct condition *stored = stored_readiness(snapshot);
    int64_t min_ready_ms = snapshot->configuration->rollout.min_ready_ms;
    int64_t since_ms = broker->kind == BROKER_JOB ? plan->now.wall_ms : broker->object.created_ms;

    if (member && member->broker_ready_ms != 0)
        return moment_reached(plan->now, member->broker_ready_ms + min_ready_ms, &plan->recheck_ms);
    if (stored && stored->status == CONDITION_TRUE)
        since_ms = stored->transition_ms;
    return min_ready_ms == 0 ||
           moment_reached_wall(plan->now, since_ms + min_ready_ms, &plan->recheck_ms);
}

static bool is_only_slow(const struct broker *broker, const struct verdict *verdict,
                         struct broker_plan *plan)
{
    bool is_starting = broker->wait == WAIT_FOR_START && text_equal(verdict->cause, broker->cause);
    bool is_warming_up = broker->wait == WAIT_FOR_READINESS && broker->restarts == 0;

    return verdict->is_passing ||
           ((is_starting || is_warming_up) &&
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
    if (broker->state == BROKER_SUCCEEDED || broker_is_excused(membership, broker))
        return;

    cleanup_verdict struct verdict verdict = verdict_on_broker(snapshot, broker, plan);

    if (!verdict.cause && has_been_ready_for_long(snapshot, broker, plan))
        return;

    plan->vote.counts.unavailable++;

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
        note_snag(plan, SNAG_FAILING, broker, verdict.cause);
    else if (!broker->object.terminating && refusal)
        rollout_vote_snag(&plan->vote, SNAG_FAILING, "%s cannot be deleted: %s",
                          broker->object.name, refusal);
}

void availability_conclude(const struct instance_snapshot *snapshot, struct broker_plan *plan)
{
    const struct condition *stored = stored_readiness(snapshot);
    bool is_news = plan->has_used_turn || (stored && stored->status == CONDITION_TRUE &&
                                           plan->vote.counts.in_flight + plan->missing.count > 0);

    plan->vote.disturbed_ms =
        is_news ? plan->now.wall_ms
                : MAX(stored ? stored->transition_ms : 0, snapshot->memory->turn_wall_ms);
    plan->vote.counts.wanted += (uint32_t)plan->missing.count;
    plan->vote.counts.in_flight += (uint32_t)plan->missing.count;
    if (plan->refusals.count > 0)
        rollout_vote_snag(&plan->vote, SNAG_FAILING, "%s", plan->refusals.items[0]);
    else if (plan->is_backing_off)
        rollout_vote_snag(&plan->vote, SNAG_FAILING, "%s keeps failing or being deleted",
                          plan->missing.items[0]);
}
