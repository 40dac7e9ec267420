#pragma once

/* The ProbesPassing condition: what the healthy members' probe rows add up to. */

#include "controller/membership/membership.h"
#include "controller/status/condition_builder.h"

/* Adds nothing if the Configuration has no probes. */
void probes_passing_add_condition(const struct condition_builder *builder,
                                  const struct instance_snapshot *snapshot,
                                  const struct membership *membership);
