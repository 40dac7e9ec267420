/* How a broker asks for its device through DRA: {{PLACEHOLDER}} becomes a claim. Pure. */
#pragma once

#include "common/model/instance.h"

#define PLACEHOLDER "{{PLACEHOLDER}}"

/* NULL unless the Configuration uses DRA and its brokers ask for the device. The spec of a template
 * cannot be edited, so its name stands for that. The caller owns both results. */
char *broker_claim_template_name(const struct configuration *configuration,
                                 const struct instance *instance);
struct json *broker_claim_template(const struct configuration *configuration,
                                   const struct instance *instance);

/* For a copy of the Configuration's Pod spec. */
void broker_claim_fill_in(struct json *pod_spec, const struct configuration *configuration,
                          const struct instance *instance);
