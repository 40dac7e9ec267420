/* The ResourceSlices of an Instance, and the DeviceClass of a Configuration. Pure. */
#pragma once

#include "controller/dra/offer.h"

/* Everything in it is borrowed. */
struct pool_snapshot {
    const struct configuration *configuration;
    const struct listed_devices *listed;
    const struct instance *instance;
    const struct node_view *healthy_nodes;
    size_t node_count;
};

/* A list, which is empty if nothing is on offer. Each slice carries the fingerprint of them all,
 * and lacks the pool's generation. The caller owns both results. */
struct json *slices_of(const struct pool_snapshot *snapshot);
struct json *device_class_of(const struct configuration *configuration);
