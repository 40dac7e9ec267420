/* Which nodes can give out an Instance's device through DRA, and why the others cannot. Pure. */
#pragma once

#include "common/model/dra.h"
#include "controller/membership/snapshot.h"

enum dra_obstacle {
    DRA_OBSTACLE_NONE,
    DRA_OBSTACLE_UNREGISTERED,
    DRA_OBSTACLE_NO_CDI,
};

/* Whatever the device. Either may be NULL. */
enum dra_obstacle dra_node_obstacle(const struct node *node, const struct agent_lease *lease);

/* As a clause that names the node. The caller owns the result. */
char *dra_describe_obstacle(const struct node *node, enum dra_obstacle obstacle);

/* Whether new claims may be allocated on this one of the Instance's healthy nodes. */
bool dra_offers_on(const struct configuration *configuration, const struct instance *instance,
                   const struct node_view *view);
