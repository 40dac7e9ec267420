/* Which members can take a broker Pod, and in what order. */
#pragma once

#include "controller/brokers/broker_plan.h"
#include "controller/membership/membership.h"

/* Why a member cannot take a new broker. */
enum obstacle {
    OBSTACLE_NONE,
    OBSTACLE_DEVICE_UNSEEN,
    OBSTACLE_NODE_NOT_READY,
    OBSTACLE_NO_DRA,
    OBSTACLE_NO_CDI,
    OBSTACLE_NODE_NOT_SELECTED,
    OBSTACLE_NO_AFFINITY,
    OBSTACLE_TAINTED,
    OBSTACLE_CORDONED,
    OBSTACLE_DRAINING,
    OBSTACLE_INSTANCE_CORDONED,
    OBSTACLE_INSTANCE_DRAINING,
};

struct candidate {
    const struct member *member;
    bool awaits_probes;      /* it ranks as passing for now, and a Pod for it waits */
    bool has_unlabelled_pod; /* which no cache shows: going elsewhere would make a second */
    bool has_failed_before;  /* a broker was unschedulable there, or its name is taken */
    bool awaits_dra;         /* its DRA driver is not registered */
    bool is_heir;            /* a handover names it */
    bool keeps_last_slot;    /* none is free, and it holds one that no other Pod uses */
    bool had_predecessor;    /* a broker that is replaced keeps its node */
};

struct candidates {
    struct candidate *items; /* best first; the caller frees it */
    size_t count;
};

enum obstacle placement_obstacle(const struct instance_snapshot *snapshot,
                                 const struct member *member);

/* Why a broker must leave the node: follows "because". NULL if it may stay. */
const char *placement_why_leave(const struct instance_snapshot *snapshot, const char *node_name);
/* What a broker that asks for its device by a claim must wait for, or NULL. view is its node's, or
 * NULL for a Job. */
const char *placement_awaited_for_dra(const struct instance_snapshot *snapshot,
                                      const struct node_view *view);

/* The obstacle in words: "a is cordoned". The caller owns the result. */
char *placement_describe(const struct instance_snapshot *snapshot, const struct member *member);

/* Whether a taint is in the way that admission may yet add a toleration for. A dry run tells. */
bool placement_needs_dry_run(const struct instance_snapshot *snapshot,
                             const struct membership *membership, struct broker_plan *plan);

/* The eligible members whose Pod name is not in use. */
struct candidates placement_free_nodes(const struct instance_snapshot *snapshot,
                                       const struct membership *membership,
                                       struct broker_plan *plan);

/* NULL if the node is none of them. */
const struct candidate *candidates_find(struct candidates candidates, const char *node);

/* The longest that a new shared device's broker waits for other nodes to report it. */
#define PEER_PATIENCE_MS (12 * SECOND_MS)

/* Whether a node that would be a better choice is likely to report the device in a moment. */
bool placement_awaits_peer(const struct instance_snapshot *snapshot, const struct candidate *best,
                           struct broker_plan *plan);

/* Says in the plan why no member can take a broker. */
void placement_explain(const struct instance_snapshot *snapshot,
                       const struct membership *membership, struct broker_plan *plan);
