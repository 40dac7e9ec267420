/* The InstancesReady condition: what a Configuration's Instances add up to. */
#pragma once

#include "controller/configuration/census.h"
#include "controller/status/condition_builder.h"

/* An Instance whose device was removed on purpose is only among those that are owned. */
struct instance_counts {
    size_t owned;
    size_t fresh;  /* those without conditions, which are no alarm */
    size_t judged; /* the others */
    size_t ready;
    size_t seen; /* those that have a healthy node */
};

struct instance_counts instances_count(const struct configuration_snapshot *snapshot);

/* Adds nothing unless an Instance is judged. */
void instances_ready_add_condition(const struct condition_builder *builder,
                                   const struct configuration_snapshot *snapshot,
                                   struct instance_counts counts, const struct census *census);
