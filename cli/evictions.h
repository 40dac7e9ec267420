/* `drain --evict`: evicts the users' Pods that hold a drained device, with the user's own rights.
 */
#pragma once

#include "cli/holders.h"
#include "cli/waiting.h"

/* Returns when they have ended. Those that it has dealt with are taken off the list.
 * resource is the drained Instance's, or NULL for a drained node. */
int evict_holders(struct waiting *waiting, struct holder_list *holders, const char *resource,
                  struct error *err);
