/* The next write for one Instance. The controller makes it and asks again, until there is none. */
#pragma once

#include "controller/brokers/broker_plan.h"
#include "controller/brokers/rollout.h"
#include "controller/instance/hush.h"
#include "controller/membership/snapshot.h"
#include "controller/status/events.h"

/* In the order of their priority. A drop comes only after the status that announces it. */
enum instance_step {
    INSTANCE_REST,
    INSTANCE_CHECK_CONFIGURATION, /* read it uncached: the cache may only be late */
    INSTANCE_CHECK_ADMISSION,     /* create a Pod as a dry run, to see its tolerations */
    INSTANCE_ACT_ON_BROKER,
    INSTANCE_READ_EVENTS, /* of a broker that is stuck */
    INSTANCE_WRITE_STATUS,
    INSTANCE_PATCH_MEMBERS,
    INSTANCE_DELETE,
};

struct instance_plan {
    enum instance_step step;
    struct broker_action action;
    const struct broker *stuck;   /* borrowed from the snapshot */
    struct json *body;            /* the Pod; else a patch or DeleteOptions, tied to the version */
    struct pending_events events; /* about the Instance; for a delete, about its Configuration */

    int64_t recheck_ms;   /* steady time at which time alone changes the plan, or NEVER_MS */
    enum urgency urgency; /* of a status write */
    struct rollout_vote vote;
    bool takes_turn;
    /* A broker that changes node counts on the new one already. Each may be NULL. */
    char *arriving_on;
    char *departing_from;
};

#define cleanup_instance_plan CLEANUP(instance_plan_done)

/* Reads no clock and does no I/O. */
struct instance_plan instance_plan_compute(const struct instance_snapshot *snapshot,
                                           struct moment now);
void instance_plan_done(struct instance_plan *plan);
