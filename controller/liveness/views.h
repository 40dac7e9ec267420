/* What decisions get to know of Nodes and their agents. All of it is borrowed from the caches. */
#pragma once

#include "common/model/agent_lease.h"
#include "common/model/node.h"
#include "controller/liveness/heartbeat.h"

struct node_view {
    const char *name;
    const struct node *node;         /* NULL if the cache has none */
    const struct agent_lease *lease; /* likewise */
    bool deleted;                    /* an uncached read has found no such Node */
    enum agent_state agent;
    size_t broker_count; /* broker Pods of all Instances that are meant for it */
};

struct agent_view {
    const struct node *node;
    const struct agent_lease *lease;
    bool is_lost;
    bool was_heard; /* we have seen it renew */
};

struct fleet {
    const struct agent_view *agents; /* those whose Node exists, sorted by name */
    size_t count;
};
