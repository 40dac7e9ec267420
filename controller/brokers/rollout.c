#include "controller/brokers/rollout.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/base/clock.h"

/* A new leader knows a roll's start only from a status, which was written this much later. */
#define STATUS_LAG_MS (6 * SECOND_MS)

/* A budget may cover only some brokers, so others get their turn past so many refusals. */
#define REFUSALS_PASSED_OVER 10

void rollout_vote_done(struct rollout_vote *vote)
{
    free(vote->cause);
    *vote = (struct rollout_vote){ 0 };
}

void rollout_vote_snag(struct rollout_vote *vote, enum snag snag, const char *format, ...)
{
    va_list arguments;

    if (snag <= vote->snag)
        return;

    free(vote->cause);
    va_start(arguments, format);
    vote->cause = xvasprintf(format, arguments);
    va_end(arguments);
    vote->snag = snag;
}

/* The first in the alphabet, so that the order of the votes changes no message. */
static void keep_first(const char **kept, const char *cause)
{
    if (!*kept || strcmp(cause, *kept) < 0)
        *kept = cause;
}

static void add_counts(struct broker_counts *sum, const struct broker_counts *counts)
{
    sum->wanted += counts->wanted;
    sum->of_old_spec += counts->of_old_spec;
    sum->of_old_device += counts->of_old_device;
    sum->of_old_properties += counts->of_old_properties;
    sum->to_move += counts->to_move;
    sum->in_flight += counts->in_flight;
    sum->unavailable += counts->unavailable;
    sum->backing_off += counts->backing_off;
}

void rollout_count(struct rollout *rollout, const struct rollout_vote *vote)
{
    bool is_involved =
        rollout->began_ms != 0 && vote->disturbed_ms >= rollout->began_ms - STATUS_LAG_MS;

    rollout->lacks_votes |= !vote->is_cast;
    rollout->waiting += vote->wants_turn ? 1 : 0;
    add_counts(&rollout->counts, &vote->counts);
    if (is_involved)
        rollout->disrupted_since += vote->counts.in_flight + vote->counts.unavailable;
    if (vote->snag != SNAG_NONE)
        keep_first(&rollout->causes[vote->snag], vote->cause);
    if (vote->snag == SNAG_FAILING && is_involved)
        keep_first(&rollout->failing_since, vote->cause);
}

bool rollout_has_work(const struct rollout *rollout)
{
    const struct broker_counts *counts = &rollout->counts;

    return counts->of_old_spec + counts->of_old_device + counts->to_move > 0;
}

/* While a new spec is rolled out, any broker that is down may be down because of it. A drain must
 * not wait for one that was broken before. */
static bool tries_new_spec(const struct rollout *rollout)
{
    return rollout->began_with_edit || rollout->counts.of_old_spec > 0;
}

size_t rollout_disrupted(const struct rollout *rollout)
{
    if (tries_new_spec(rollout))
        return rollout->counts.in_flight + rollout->counts.unavailable;
    return rollout->disrupted_since;
}

bool rollout_is_going(const struct rollout *rollout)
{
    return rollout_has_work(rollout) || (rollout->began_ms != 0 && rollout_disrupted(rollout) > 0);
}

static const char *fault_of(const struct rollout *rollout)
{

    if (rollout->failing_since || !tries_new_spec(rollout))
        return rollout->failing_since;
    return rollout->causes[SNAG_FAILING];
}

/* As for a Deployment without surge: a percentage rounds down, and never to none. */
static size_t max_unavailable(const struct rollout *rollout)
{
    int64_t limit = MIN(rollout->settings.max_unavailable, INT32_MAX);

    if (rollout->settings.is_percentage)
        limit = limit * rollout->counts.wanted / 100;
    return (size_t)MAX(limit, 1);
}

size_t rollout_free_turns(const struct rollout *rollout)
{
    size_t refused = rollout->counts.backing_off;
    size_t taken = rollout_disrupted(rollout) + refused - MIN(refused, REFUSALS_PASSED_OVER);
    size_t limit = max_unavailable(rollout);

    if (rollout->lacks_votes || fault_of(rollout))
        return 0;
    return limit - MIN(taken, limit);
}

const char *rollout_halt(const struct rollout *rollout)
{
    bool goes_on = rollout_disrupted(rollout) > 0 || rollout->causes[SNAG_WAITING] ||
                   (rollout->waiting > 0 && rollout_free_turns(rollout) > 0);

    if (fault_of(rollout))
        return fault_of(rollout);
    return goes_on ? NULL : rollout->causes[SNAG_STUCK];
}
