/* What a container gets for its slots: variables, device nodes and mounts. No I/O. */
#pragma once

#include "agent/slots/device_set.h"

/* Each id must have a claim, on a device that is seen. The variables are *ret's properties, and
 * each host_path is the one to give the runtime. The caller calls device_done. */
void container_edits(const struct device_set *set, const struct strlist *ids, struct device *ret);
