/* Keeps what each Instance's last plan means for the others: its vote in the rollout, its turn, and
 * the nodes that its broker is moving between. */
#pragma once

#include "common/base/index.h"
#include "controller/instance/instance_plan.h"

/* One Instance's. Zeroed has not voted. */
struct ballot {
    struct rollout_vote vote;
    bool has_turn;
    char *arriving_on;
    char *departing_from;
};

/* Zeroed is empty. */
struct ballot_box {
    struct index arrivals; /* of ballots, by node */
    struct index departures;
};

void ballot_box_done(struct ballot_box *box);

/* Takes over the plan's vote. The turn is then used up. */
void ballot_cast(struct ballot_box *box, struct ballot *ballot, struct instance_plan *plan);
/* Also frees what the ballot owns. */
void ballot_withdraw(struct ballot_box *box, struct ballot *ballot);

/* How many broker Pods a node that has so many now will have after the moves. */
size_t ballot_box_load(const struct ballot_box *box, const char *node, size_t pods);

void ballot_count(const struct ballot *ballot, struct rollout *rollout);
