/* The BrokersUpdated condition: a rollout in words. */
#pragma once

#include "controller/brokers/rollout.h"
#include "controller/status/condition_builder.h"

/* Adds nothing if the Configuration wants no brokers. While agents are still looking after an edit,
 * they may yet change devices, and so no roll counts as complete. */
void brokers_updated_add_condition(const struct condition_builder *builder,
                                   const struct configuration *configuration,
                                   const struct rollout *rollout, bool agents_are_looking);
