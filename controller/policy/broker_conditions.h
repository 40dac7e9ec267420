/* BrokerScheduled and BrokerReady. */
#pragma once

#include "controller/policy/broker_plan.h"
#include "controller/policy/snapshot.h"
#include "controller/policy/verdicts.h"

void broker_scheduled_add_condition(const struct verdicts *verdicts,
                                    const struct instance_snapshot *snapshot,
                                    const struct broker_plan *plan);
void broker_ready_add_condition(const struct verdicts *verdicts,
                                const struct instance_snapshot *snapshot,
                                const struct broker_plan *plan);
