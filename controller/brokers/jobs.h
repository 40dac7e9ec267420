/* Job brokers: one per Instance, run once for each Job spec. */
#pragma once

#include "controller/brokers/broker_plan.h"
#include "controller/membership/membership.h"

void jobs_plan(const struct instance_snapshot *snapshot, const struct membership *membership,
               bool is_wanted, struct broker_plan *plan);
