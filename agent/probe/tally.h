#pragma once

/* Turns the results of one probe of one device into its row. No I/O and no clock. */

#include "common/model/probe.h"

/* Zeroed is a probe with no result. */
struct tally {
    bool has_row; /* not before a threshold is reached */
    enum probe_state state;
    char *message;
    int64_t probed_ms;     /* wall clock */
    int64_t transition_ms; /* likewise */

    int64_t next_message_ms; /* steady clock: until then only a new state changes the row */
    enum probe_state streak_state;
    int64_t streak;
};

struct probe_result {
    enum probe_state state;
    const char *message;
    int64_t wall_ms;
    int64_t steady_ms;
};

void tally_done(struct tally *tally);
/* Goes on from the row that an earlier agent of this node stored. */
void tally_inherit(struct tally *tally, const struct probe_row *row, int64_t wall_ms,
                   int64_t steady_ms);
/* The probe or the device was edited: the state stands, but earlier results count no more. */
void tally_restart(struct tally *tally);
/* Returns whether the row has changed. */
bool tally_add(struct tally *tally, const struct probe *probe, const struct probe_result *result);
