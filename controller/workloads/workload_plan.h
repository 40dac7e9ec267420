/* What to do next about one user's Pod whose device is lost or has changed. Pure. */
#pragma once

#include "common/base/moment.h"
#include "controller/liveness/views.h"
#include "controller/status/events.h"
#include "controller/workloads/holding.h"

/* Everything in it is borrowed. */
struct workload_snapshot {
    const struct holding *holding;
    const struct configuration *configuration; /* NULL if there is none */
    struct node_view node;
    int64_t settled_at_ms; /* steady clock */
    bool most_agents_lost;
};

enum workload_step {
    WORKLOAD_REST,
    WORKLOAD_FORGET,
    WORKLOAD_READ,
    WORKLOAD_READ_CLAIM,
    WORKLOAD_TELL,
    WORKLOAD_EVICT,
};

struct workload_plan {
    enum workload_step step;
    enum plight plight;
    struct pending_events events; /* about the Pod; those of an eviction, once it has succeeded */
    int64_t recheck_ms;           /* steady time at which to look again, or NEVER_MS */
};

/* The caller frees its events. */
struct workload_plan workload_plan_compute(const struct workload_snapshot *snapshot,
                                           struct moment now);
