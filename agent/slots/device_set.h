/* The devices behind a resource, and which slot an id stands for. No I/O and no clock.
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
    enum maintenance_state node_state;
    bool uses_dra;
};

/* The devices behind one resource: one, or all of a Configuration's, sorted by name. */
struct device_set {
    const char *pool_name; /* the Configuration's; NULL for an Instance's own resource */
    const char *claim_id;  /* for a ResourceClaim, which names slots too; else NULL */
    const struct configuration *configuration;
    struct device_slots *devices;
    size_t count;
};

#define cleanup_device_set CLEANUP(device_set_done)

void device_set_done(struct device_set *set);

/* Whether the slot can go to a container here, under this pool id or NULL. */
bool device_slot_is_usable(const struct device_slots *device, const char *slot,
                           const char *pool_id);

/* Whether it would be, but for a broker on another node that is handing it over to this one. */
bool device_slot_is_coming(const struct device_slots *device, const char *slot);

/* The lowest one, or NULL. The caller owns the result. */
char *device_free_slot(const struct device_slots *device);

/* Whether any of the ids is given out for a slot of this device. */
bool device_stands_behind_any(const struct device_slots *device, const struct strlist *pool_ids);

/* The claim that an id stands for, with its device; or NULL. */
struct claim *device_set_find_claim(const struct device_set *set, const char *id,
                                    const struct device_slots **ret_device);

/* Claims a slot for each of one container's ids, or revives the claim that it has. New claims are
 * added to *fresh, by id. A failure says who is in the way. */
int device_set_claim(const struct device_set *set, const struct strlist *ids, struct strlist *fresh,
                     struct error *err);
