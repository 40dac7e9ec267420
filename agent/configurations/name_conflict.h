/* Resource names have no namespace, so of Configurations that share a name only one can have a
 * node's devices: the oldest of those that apply to it. */
#pragma once

#include "agent/inventory/inventory.h"

bool configuration_applies(const struct configuration *configuration, const struct node *node);

/* The Configuration that has this one's name on our node, or NULL if this one has it. */
const struct configuration *name_conflict_winner(const struct inventory *inventory,
                                                 const struct table *configurations,
                                                 const struct configuration *configuration);
