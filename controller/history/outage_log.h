/* Opens and closes a Configuration's outages, as its stored statuses tell. Pure. */
#pragma once

#include "common/model/history.h"
#include "common/model/instance.h"

#define MAX_OUTAGES 250
#define MAX_OUTAGES_OF_DEVICE 25

/* Returns whether the outages have changed. */
bool outage_log_update(struct outages *outages, const struct configuration *configuration,
                       const struct instance *const *instances, size_t instance_count,
                       int64_t now_wall_ms);
