/* What a resource offers the kubelet, and which slot an id stands for. No I/O and no clock.
 *
 * An Instance's resource has one id per slot. A Configuration's resource is a pool: an id in use
 * stands for one slot of one Instance, and a spare id for whichever is free when it is allocated.
 */
#pragma once

#include "agent/kubelet/ledger.h"
#include "agent/report/sightings.h"
#include "common/base/error.h"

/* Everything in it is borrowed. */
struct stock {
    struct ledger *ledger;
    const struct instance *instance; /* NULL for a moment, as when it was deleted by hand */
    const struct sighting *sighting; /* NULL unless this node sees the device */
    int64_t capacity;
    const char *failing_probe; /* its name, or NULL */
    enum maintenance_state node_state;
};

/* The devices behind one resource: one, or all of a Configuration's, sorted by name. */
struct shelf {
    const char *pool_name; /* the Configuration's; NULL for an Instance's own resource */
    const struct configuration *configuration;
    struct stock *stocks;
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
struct offers offers_list(const struct shelf *shelf);

/* Adds ids from `available` to *chosen until it has `size`. */
void offers_prefer(const struct shelf *shelf, const struct strlist *available, size_t size,
                   struct strlist *chosen);

/* The claim that an id stands for, with its stock; or NULL. */
struct claim *shelf_find_claim(const struct shelf *shelf, const char *id,
                               const struct stock **ret_stock);

/* Claims a slot for each of one container's ids, or revives the claim that it has. New claims are
 * added to *fresh, by id. A failure says who is in the way. */
int shelf_claim(const struct shelf *shelf, const struct strlist *ids, struct strlist *fresh,
                struct error *err);
