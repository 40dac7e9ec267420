/* How many of a Configuration's working brokers may be replaced now. Pure.
 *
 * Each Instance's plan casts a vote, and the votes add up to the turns that may be given out. So a
 * new leader carries on from what the cluster shows. */
#pragma once

#include "common/model/configuration.h"

/* From here on, what each replacement costs the API server sets the pace of a roll. */
#define LARGE_ROLL_INSTANCES 200

struct broker_counts {
    uint32_t wanted;
    uint32_t of_old_spec;
    uint32_t of_old_device;
    uint32_t of_old_properties; /* which replaces none */
    uint32_t to_move;           /* by a drain or a rebalance */
    uint32_t in_flight;         /* about to go, terminating, or yet to be created */
    uint32_t unavailable;       /* there, and not Ready for long enough */
    uint32_t backing_off;       /* from a PodDisruptionBudget's refusal */
};

/* Of several, an Instance tells of the last. */
enum snag {
    SNAG_NONE,
    SNAG_WAITING, /* a broker waits for a PodDisruptionBudget, or for its device */
    SNAG_STUCK,   /* a broker cannot be replaced, and others can */
    SNAG_FAILING, /* a broker fails, or its successor cannot be made */
};

/* One Instance's part, as of its last plan. */
struct rollout_vote {
    bool is_cast; /* on the Configuration as it is now */
    bool wants_turn;
    enum snag snag;
    char *cause; /* of the snag, as a clause */
    struct broker_counts counts;
    int64_t disturbed_ms; /* wall clock: when its brokers last went down, came up or took a turn */
};

/* The sum of the votes. Set the first three, then count. It borrows from the votes. */
struct rollout {
    struct rollout_settings settings;
    int64_t began_ms;     /* wall clock; 0 if no roll has begun */
    bool began_with_edit; /* of the brokers' spec */

    bool lacks_votes;
    struct broker_counts counts;
    size_t disrupted_since; /* in flight or unavailable, and not from before the roll */
    size_t waiting;         /* Instances that want a turn */
    const char *causes[SNAG_FAILING + 1];
    const char *failing_since; /* likewise */
};

void rollout_vote_done(struct rollout_vote *vote);
void rollout_vote_snag(struct rollout_vote *vote, enum snag snag, const char *format, ...)
    PRINTF_LIKE(3, 4);

void rollout_count(struct rollout *rollout, const struct rollout_vote *vote);

/* Whether a broker is yet to be replaced. */
bool rollout_has_work(const struct rollout *rollout);
/* Whether that is so, or a roll has begun and a successor is not available yet. */
bool rollout_is_going(const struct rollout *rollout);
/* The brokers whose absence the roll must make up for. */
size_t rollout_disrupted(const struct rollout *rollout);
/* How many more Instances may replace a working broker now. */
size_t rollout_free_turns(const struct rollout *rollout);
/* Why it cannot go on; NULL if it can. */
const char *rollout_halt(const struct rollout *rollout);
