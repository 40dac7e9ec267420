/* What tells people which device an Instance is: spec.deviceId and its labels. Pure. */
#pragma once

#include "agent/inventory/seen_devices.h"
#include "common/model/instance.h"

/* Fails for a label whose property the device lacks, and adds the others all the same. */
int naming_choose_labels(const struct configuration *configuration, const struct device *device,
                         struct strmap *ret, struct error *err);

void naming_add_to_manifest(struct json *manifest, const struct configuration *configuration,
                            const struct device *device);

/* Adds to a JSON Patch, for an Instance that has labels and annotations. */
void naming_add_to_patch(struct json *patch, const struct instance *instance, const char *node,
                         const struct configuration *configuration, const struct device *device);
