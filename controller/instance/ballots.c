#include "controller/instance/ballots.h"

#include <stdlib.h>

void ballot_box_done(struct ballot_box *box)
{
    index_done(&box->arrivals);
    index_done(&box->departures);
}

void ballot_withdraw(struct ballot_box *box, struct ballot *ballot)
{
    index_remove(&box->arrivals, ballot->arriving_on, ballot);
    index_remove(&box->departures, ballot->departing_from, ballot);
    free(ballot->arriving_on);
    free(ballot->departing_from);
    rollout_vote_done(&ballot->vote);
    *ballot = (struct ballot){ 0 };
}

void ballot_cast(struct ballot_box *box, struct ballot *ballot, struct instance_plan *plan)
{
    ballot_withdraw(box, ballot);
    ballot->vote = plan->vote;
    plan->vote.cause = NULL;
    ballot->arriving_on = STEAL(plan->arriving_on);
    ballot->departing_from = STEAL(plan->departing_from);
    index_add(&box->arrivals, ballot->arriving_on, ballot);
    index_add(&box->departures, ballot->departing_from, ballot);
}

size_t ballot_box_load(const struct ballot_box *box, const char *node, size_t pods)
{
    size_t load = pods + index_get(&box->arrivals, node).count;

    return load - MIN(load, index_get(&box->departures, node).count);
}

void ballot_count(const struct ballot *ballot, struct rollout *rollout)
{
    struct rollout_vote vote = ballot->vote;

    /* Until its next plan, a turn stands for the broker that it will take down. */
    if (ballot->has_turn) {
        vote.wants_turn = false;
        vote.counts.in_flight++;
        vote.disturbed_ms = NEVER_MS;
    }
    rollout_count(rollout, &vote);
}
