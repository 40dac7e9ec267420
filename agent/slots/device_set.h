/* What a resource offers the kubelet, and which slot an id stands for. No I/O and no clock.
 *
 * An Instance's resource has one id per slot. A Configuration's resource is a pool: an id in use
 * stands for one slot of one Instance, and a spare id for whichever is free when it is allocated.
 */
#pragma once

#include "agent/inventory/seen_devices.h"
#include "agent/slots/ledger.h"
#include "common/base/error.h"

/* Everything in it is borrowed. */
struct device_slots {
    struct ledger *ledger;
    const struct instance *instance; /* NULL for a moment, as when it was deleted by hand */
    const struct seen_device *seen;  /* NULL unless this node sees the device */
    int64_t capacity;
    const char *failing_probe; /* its name, or NULL */
    enum maintenance_state node_state;
};

/* The devices behind one resource: one, or all of a Configuration's, sorted by name. */
struct device_set {
    const char *pool_name; /* the Configuration's; NULL for an Instance's own resource */
    const struct configuration *configuration;
    struct device_slots *devices;
    size_t count;
};

struct offer {
    char *id;
    bool is_healthy;
};

struct offers {
    struct offer *items;
    size_t count;
};

#define cleanup_offers CLEANUP(offers_done)

void offers_done(struct offers *offers);
bool offers_equal(const struct offers *a, const struct offers *b);
struct offers offers_list(const struct device_set *set);

/* Adds ids from `available` to *chosen until it has `size`. */
void offers_prefer(const struct device_set *set, const struct strlist *available, size_t size,
                   struct strlist *chosen);

/* The claim that an id stands for, with its device; or NULL. */
struct claim *device_set_find_claim(const struct device_set *set, const char *id,
                                    const struct device_slots **ret_device);

/* Claims a slot for each of one container's ids, or revives the claim that it has. New claims are
 * added to *fresh, by id. A failure says who is in the way. */
int device_set_claim(const struct device_set *set, const struct strlist *ids, struct strlist *fresh,
                     struct error *err);
