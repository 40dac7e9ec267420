/* The one way in which a working broker is replaced on purpose: in its turn, and by an eviction. */
#pragma once

#include "controller/brokers/broker_plan.h"
#include "controller/membership/snapshot.h"

struct replacement {
    const struct broker *broker;
    const char *why; /* follows "because" */
    const char *to;  /* the successor's node, if that is another; or NULL */
    bool is_rebalance;
};

/* A broker that does not work goes at once. The caller counts why into the vote. */
void replacement_plan(const struct instance_snapshot *snapshot, struct replacement replacement,
                      struct broker_plan *plan);

/* For a Pod when Jobs are wanted now, or the other way round. */
void replacement_by_other_kind(const struct instance_snapshot *snapshot,
                               const struct broker *broker, struct broker_plan *plan);

/* What a broker of this kind would be made from now. */
struct broker_notes replacement_notes(const struct instance_snapshot *snapshot,
                                      enum broker_kind kind);

/* Counts what a broker that stays is out of date in. Returns why to replace it, or NULL. */
const char *replacement_cause(const struct instance_snapshot *snapshot, const struct broker *broker,
                              struct broker_plan *plan);

/* Whether its device has changed by no one's doing, so that it cannot work and need not wait. */
bool replacement_is_urgent(const struct instance_snapshot *snapshot, const struct broker *broker);
