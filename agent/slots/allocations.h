/* Requests for slots. Each claims its slots, and waits until the claims are recorded. */
#pragma once

#include "agent/slots/slots.h"

struct allocations;
struct allocation;

enum allocation_outcome {
    ALLOCATION_GRANTED,
    ALLOCATION_REFUSED,    /* a slot cannot be had */
    ALLOCATION_UNRECORDED, /* it could, but the API server has not taken the claim */
};

/* Borrowed for the length of the callback. */
struct allocation_result {
    enum allocation_outcome outcome;
    const char *cause; /* unless it is granted */
    const struct device_set *set;
    const struct strlist *containers;
    size_t container_count;
};

/* The allocation copies what it needs. */
struct allocation_request {
    const char *configuration_key; /* these two as for slots_device_set */
    const char *instance_key;
    const struct strlist *containers; /* the ids of each */
    size_t container_count;

    /* For a ResourceClaim. It waits until this steady time for whatever is in the way. */
    const char *claim_id;
    int64_t deadline_ms;

    /* Called once, perhaps from inside allocation_begin. */
    void (*done)(void *context, const struct allocation_result *result);
    void *context;
};

struct allocations *allocations_new(struct slots *slots, struct kube_client *client);

/* After every allocation has ended or been cancelled. */
void allocations_free(struct allocations *allocations);

/* NULL if it has ended already. */
struct allocation *allocation_begin(struct allocations *allocations,
                                    const struct allocation_request *request);

/* No callback follows. Its claims are then like any that no Pod uses. */
void allocation_cancel(struct allocation *allocation);
