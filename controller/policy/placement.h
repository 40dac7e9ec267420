/* Which members can take a broker Pod, and in what order. */
#pragma once

#include "controller/policy/broker_plan.h"
#include "controller/policy/membership.h"

/* Why a member cannot take a new broker. */
enum obstacle {
    OBSTACLE_NONE,
    OBSTACLE_DEVICE_UNSEEN,
    OBSTACLE_NODE_NOT_READY,
    OBSTACLE_NODE_NOT_SELECTED,
    OBSTACLE_CORDONED,
};

struct candidate {
    const struct member *member;
    bool has_failed_before; /* a broker was unschedulable there, or its name is taken */
};

struct candidates {
    struct candidate *items; /* best first; the caller frees it */
    size_t count;
};

enum obstacle placement_obstacle(const struct instance_snapshot *snapshot,
                                 const struct member *member);

/* Follows the name of the node. */
const char *obstacle_phrase(enum obstacle obstacle);

/* The eligible members whose Pod name is not in use. */
struct candidates placement_free_nodes(const struct instance_snapshot *snapshot,
                                       const struct membership *membership);

/* Says in the plan why no member can take a broker. */
void placement_explain(const struct instance_snapshot *snapshot,
                       const struct membership *membership, struct broker_plan *plan);
