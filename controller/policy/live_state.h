#pragma once

/* What goes into status.resources. */

#include "controller/policy/snapshot.h"

void live_state_compute(const struct instance_snapshot *snapshot, int64_t now_wall_ms,
                        struct resource_rows *ret);
