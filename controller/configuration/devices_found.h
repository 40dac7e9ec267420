/* The DevicesFound condition: a census in words. */
#pragma once

#include "controller/configuration/census.h"
#include "controller/status/condition_builder.h"

void devices_found_add_condition(const struct condition_builder *builder,
                                 const struct configuration *configuration,
                                 const struct census *census);
