#include "agent/probe/tally.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/base/clock.h"
#include "common/base/text.h"

/* A message that ticks must not become a stream of writes. */
#define MESSAGE_INTERVAL_MS MINUTE_MS

void tally_done(struct tally *tally)
{
    free(tally->message);
}

void tally_inherit(struct tally *tally, const struct probe_row *row, int64_t wall_ms,
                   int64_t steady_ms)
{
    int64_t age_ms = MAX(wall_ms - row->probed_ms, 0);

    tally->has_row = true;
    tally->state = row->state;
    tally->probed_ms = row->probed_ms;
    tally->transition_ms = row->transition_ms;
    tally->next_message_ms = steady_ms - age_ms + MESSAGE_INTERVAL_MS;
    text_replace(&tally->message, row->message);
}

void tally_restart(struct tally *tally)
{
    tally->streak = 0;
    tally->next_message_ms = 0;
}

static int64_t threshold_of(const struct probe *probe, enum probe_state state)
{
    if (state == PROBE_UNKNOWN)
        return 1;
    return state == PROBE_SUCCEEDED ? probe->success_threshold : probe->failure_threshold;
}

static bool publish(struct tally *tally, enum probe_state state, const char *text,
                    const struct probe_result *result)
{
    cleanup_free char *message = text_printable(text, MAX_PROBE_MESSAGE_BYTES);
    bool is_transition = !tally->has_row || state != tally->state;

    if (!is_transition &&
        (text_equal(message, tally->message) || result->steady_ms < tally->next_message_ms))
        return false;

    if (is_transition)
        tally->transition_ms = result->wall_ms;
    tally->has_row = true;
    tally->state = state;
    tally->probed_ms = result->wall_ms;
    tally->next_message_ms = result->steady_ms + MESSAGE_INTERVAL_MS;
    text_replace(&tally->message, message);
    return true;
}

bool tally_add(struct tally *tally, const struct probe *probe, const struct probe_result *result)
{
    tally->streak = result->state == tally->streak_state ? tally->streak + 1 : 1;
    tally->streak_state = result->state;

    bool confirms_row = tally->has_row && result->state == tally->state;
    if (confirms_row || tally->streak >= threshold_of(probe, result->state))
        return publish(tally, result->state, result->message, result);

    /* What kept it from running is no longer true. */
    if (tally->has_row && tally->state == PROBE_UNKNOWN)
        return publish(tally, PROBE_UNKNOWN, "it runs, and has yet to reach a threshold", result);
    return false;
}
