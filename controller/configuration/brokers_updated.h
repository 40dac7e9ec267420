/* The BrokersUpdated condition: a rollout in words. */
#pragma once

#include "controller/brokers/rollout.h"
#include "controller/status/condition_builder.h"

/* Adds nothing if the Configuration wants no brokers. */
void brokers_updated_add_condition(const struct condition_builder *builder,
                                   const struct configuration *configuration,
                                   const struct rollout *rollout);
