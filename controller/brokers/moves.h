/* When a broker Pod is better off on another node. */
#pragma once

#include "controller/brokers/placement.h"

/* Fills in the plan's cut_off. */
void moves_find_cut_off_nodes(const struct instance_snapshot *snapshot,
                              const struct membership *membership, struct broker_plan *plan);

/* Moves a Pod that cannot work where it is to one of the spare nodes. True if it goes now. */
bool moves_rescue(const struct instance_snapshot *snapshot, const struct broker *pod,
                  const struct member *member, struct candidates spare, struct broker_plan *plan);

/* Where a rebalance wants the Pod; NULL if it stays. */
const char *moves_better_node(const struct instance_snapshot *snapshot, const struct broker *pod,
                              const struct member *member, struct candidates spare);

/* For when the plan's action flees a node. */
void moves_note_flight(struct instance_memory *memory, int64_t now_steady_ms);
