/* What a user may call a device. Pure. */
#pragma once

#include "common/model/instance.h"

/* Its whole id, or the part that messages show. id may be NULL. */
bool device_is_called(const char *id, const char *name);

/* By its own name, or its device's. */
bool instance_is_called(const struct instance *instance, const char *name);

bool configuration_misses_device(const struct configuration *configuration, const char *name);
