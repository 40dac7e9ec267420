/* The labels that brokers inherit. Every key comes from the Configuration, and from the Instance
 * only the value of a $(KEY): so neither a device nor an agent can put another label on a Pod. */
#pragma once

#include "common/model/configuration.h"
#include "common/model/instance.h"
#include "common/model/listed_devices.h"
#include "controller/brokers/broker_plan.h"

/* Those that all of the Configuration's Instances have. */
void inherited_labels_common(const struct configuration *configuration, struct strmap *ret);

/* They are not all if the device's entry in the list is not known. */
struct broker_labels inherited_labels(const struct configuration *configuration,
                                      const struct listed_devices *listed,
                                      const struct instance *instance);
