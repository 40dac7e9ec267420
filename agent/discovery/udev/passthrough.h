/* The variables by which KubeVirt finds a USB or PCI device that it is to pass to a guest. */
#pragma once

#include "agent/discovery/device.h"
#include "agent/discovery/properties.h"

/* Follows the discovery properties devicePluginResourceName and vfioPassthrough. */
void passthrough_add(const struct properties *properties, bool is_grouped, struct device *device);
