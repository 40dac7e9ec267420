/* BrokerScheduled and BrokerReady. */
#pragma once

#include "controller/brokers/broker_plan.h"
#include "controller/membership/snapshot.h"
#include "controller/status/condition_builder.h"

void broker_scheduled_add_condition(const struct condition_builder *builder,
                                    const struct instance_snapshot *snapshot,
                                    const struct broker_plan *plan);

/* Lowers the plan's recheck_ms to when time alone changes it. */
void broker_ready_add_condition(const struct condition_builder *builder,
                                const struct instance_snapshot *snapshot, struct broker_plan *plan);
