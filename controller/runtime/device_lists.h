/* The list of each static Configuration, read once for each edit. */
#pragma once

#include "common/model/listed_devices.h"
#include "controller/runtime/informers.h"

struct device_lists;

struct device_lists *device_lists_new(struct informers *informers);
void device_lists_free(struct device_lists *lists);

/* Valid until a cache changes. NULL if the Configuration is NULL, or has another handler. */
const struct listed_devices *device_lists_get(const struct device_lists *lists,
                                              const struct configuration *configuration);
