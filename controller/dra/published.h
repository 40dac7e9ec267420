/* The Published condition of an Instance or a Configuration that uses DRA. */
#pragma once

#include "controller/dra/offer.h"
#include "controller/status/condition_builder.h"

/* Both add nothing unless the Configuration uses DRA. Within this time of a change, to wait for a
 * kubelet is no fault. */
#define REGISTRATION_PATIENCE_MS MINUTE_MS

/* Lowers *recheck_ms to when time alone changes it. */
void published_add_to_instance(const struct condition_builder *builder,
                               const struct instance_snapshot *snapshot, struct moment now,
                               int64_t *recheck_ms);

void published_add_to_configuration(const struct condition_builder *builder,
                                    const struct configuration *configuration,
                                    struct dra_standing standing, struct fleet fleet,
                                    bool is_recent);
