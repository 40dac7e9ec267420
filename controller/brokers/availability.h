/* What an Instance's brokers mean for a roll: which are available, and which fail. */
#pragma once

#include "controller/brokers/broker_plan.h"
#include "controller/membership/membership.h"

/* Whether it is Ready, and not just between two crashes. */
bool broker_is_working(const struct instance_snapshot *snapshot, const struct broker *broker,
                       struct broker_plan *plan);

/* One whose device or node is away says nothing about a roll. */
bool broker_is_excused(const struct membership *membership, const struct broker *broker);

/* Counts a Pod or Job that is not about to be replaced into the plan's vote. */
void availability_count(const struct instance_snapshot *snapshot,
                        const struct membership *membership, const struct broker *broker,
                        struct broker_plan *plan);

/* The same for one that is on its way out. */
void availability_count_leaving(const struct instance_snapshot *snapshot,
                                const struct broker *broker, struct broker_plan *plan);

/* Counts those that are missing, and dates the vote. Call it before Services are planned. */
void availability_conclude(const struct instance_snapshot *snapshot, struct broker_plan *plan);
