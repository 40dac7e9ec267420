/* Finds the brokers of one owner in the caches. */
#pragma once

#include "controller/brokers/broker_context.h"
#include "controller/runtime/informers.h"

/* Valid until a cache changes. */
struct owned_brokers {
    const struct broker **items; /* with the Pods of its Jobs, sorted by name */
    size_t count;
    struct broker_context context; /* only the leftovers and the unwatched kinds are filled in */
};

#define cleanup_owned_brokers CLEANUP(owned_brokers_done)

struct owned_brokers owned_brokers_find(const struct informers *informers,
                                        const struct object *owner, enum broker_owner kind);
void owned_brokers_done(struct owned_brokers *owned);
