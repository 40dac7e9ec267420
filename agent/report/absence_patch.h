/* Adds to a JSON Patch what makes this node's row of status.absences right. Pure. */
#pragma once

#include "agent/inventory/seen_devices.h"
#include "common/model/instance.h"

/* is_withdrawal: the same patch takes the node out of healthyNodes, so any row is of an earlier
 * loss. Otherwise a general cause does not replace one that was known better at the time. */
void absence_patch_report(struct json *patch, const struct instance *instance, const char *node,
                          struct evidence evidence, bool is_withdrawal);
