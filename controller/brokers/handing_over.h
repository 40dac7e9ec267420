/* Decides an Instance's status.handover, for a broker Pod that changes node. */
#pragma once

#include "controller/brokers/placement.h"

/* A kubelet reports to the scheduler every 10 s. */
#define HANDOVER_LEAD_MS (11 * SECOND_MS)

/* Announces the move of a Pod that still runs. True once it may go. With must_announce, its
 * successor finds the node only through the announcement. */
bool handover_prepare(const struct instance_snapshot *snapshot, const struct broker *pod,
                      const char *to, bool must_announce, struct broker_plan *plan);

/* The node that the Pod's move is announced for, or NULL. */
const char *handover_target(const struct instance_snapshot *snapshot, const struct broker *pod);

/* Keeps the handover of a Pod that is leaving or gone until its successor exists, and begins one
 * for a Pod that went unannounced. */
void handover_follow(const struct instance_snapshot *snapshot, const struct membership *membership,
                     struct candidates free_nodes, struct broker_plan *plan);

/* Whether a Pod on this node would find its slot offered, and yet held. */
bool handover_holds_up(const struct instance_snapshot *snapshot, const char *node,
                       const struct broker_plan *plan);
