#pragma once

/* Adds to a JSON Patch what makes this node's rows of status.probes right. Pure. */

#include "common/model/instance.h"

/* Stores `rows`, and removes the node's rows of probes that are not in `probes`. The row of a
 * probe that has no result yet stays as it is. */
void probe_patch_report(struct json *patch, const struct instance *instance, const char *node,
                        const struct probes *probes, const struct probe_rows *rows);
void probe_patch_withdraw(struct json *patch, const struct instance *instance, const char *node);
