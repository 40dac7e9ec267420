/* All that a decision about one Instance may depend on. Everything in it is borrowed. */
#pragma once

#include "common/model/broker.h"
#include "common/model/configuration.h"
#include "common/model/dra.h"
#include "common/model/instance.h"
#include "common/model/listed_devices.h"
#include "controller/liveness/views.h"
#include "controller/membership/instance_memory.h"

struct broker_context;

struct instance_snapshot {
    const struct instance *instance;
    const struct instance_memory *memory;

    /* The one that has the name; it may have replaced the owner. NULL if there is none. */
    const struct configuration *configuration;
    const struct listed_devices *listed; /* NULL unless that is a static one */

    /* The members, the holders of its slots and the nodes of its Pods. */
    const struct node_view *nodes;
    size_t node_count;

    /* While a new shared device has no broker: the other nodes whose agents may yet report it. */
    const struct node_view *peers;
    size_t peer_count;

    /* What the Instance owns, and the Pods of its Jobs, sorted by name. */
    const struct broker *const *brokers;
    size_t broker_count;
    const struct broker_context *context;
    struct dra_standing dra;

    /* All Nodes whose vigla/state closes them, sorted. A Job could be scheduled to any. */
    struct strlist closed_nodes;

    int64_t default_grace_ms;
    int64_t settled_at_ms; /* steady clock: no deadline expires before it */
    bool most_agents_lost;
    bool needs_no_eviction; /* its roll is large, and no PodDisruptionBudget could object */
    bool has_rollout_turn;  /* it is this Instance's turn to replace a working broker */
};

/* Never NULL: nothing is known of a node that has no view. */
const struct node_view *snapshot_node(const struct instance_snapshot *snapshot, const char *name);

bool node_view_is_ready(const struct node_view *view);

/* On a Ready node Pods go on using their slots, whatever has become of the agent. */
bool node_view_is_dead(const struct node_view *view);
