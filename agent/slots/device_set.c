#include "agent/slots/device_set.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/base/buffer.h"
#include "common/base/text.h"
#include "common/model/slots.h"

#define MAX_HOLDERS_NAMED 10

void device_set_done(struct device_set *set)
{
    free(set->devices);
}

/* NULL unless an operator has closed the device here. The caller owns the result. */
static char *maintenance_obstacle(const struct device_slots *device, bool is_held)
{
    enum maintenance_state closing = is_held ? MAINTENANCE_DRAINING : MAINTENANCE_CORDONED;

    if (device->instance && device->instance->maintenance.state >= closing)
        return xasprintf("Instance %s is %s", device->ledger->key,
                         maintenance_state_name(device->instance->maintenance.state));
    if (device->node_state >= closing)
        return xasprintf("node %s is %s", device->ledger->node,
                         maintenance_state_name(device->node_state));
    return NULL;
}

static bool awaits_handover(const struct device_slots *device)
{
    const struct handover *handover = device->instance ? device->instance->status.handover : NULL;

    return handover && handover->slots.count > 0 && text_equal(handover->to, device->ledger->node);
}

/* rival is the other node that holds the slot, or NULL. */
static char *obstacle_given(const struct device_slots *device, const char *slot,
                            const char *pool_id, const char *rival)
{
    const struct ledger *ledger = device->ledger;
    const struct claim *claim = ledger_find(ledger, slot);

    int64_t number = slot_number(ledger->name, slot);

    if (number < 0 || number >= device->capacity)
        return xasprintf("%s is not one of the %" PRId64 " slots of Instance %s", slot,
                         device->capacity, ledger->key);
    if (rival)
        return xasprintf("slot %s is held by node %s", slot, rival);
    if (claim && !text_equal(claim->pool_id, pool_id))
        return xasprintf("slot %s is held by this node, %s, as %s", slot, ledger->node,
                         text_or(claim->pool_id, slot));
    if (device->uses_dra != slot_id_is_of_claim(pool_id) && (!claim || claim->is_spent))
        return xasprintf("Instance %s is now given out through %s", ledger->key,
                         device->uses_dra ? "DRA" : "the device plugin");
    if (!device->seen)
        return xasprintf("node %s does not see the device of Instance %s", ledger->node,
                         ledger->key);

    for (size_t i = 0; i < device->seen->probes.count; i++) {
        const struct probe_row *row = &device->seen->probes.items[i];

        if (row->state == PROBE_FAILED)
            return xasprintf("probe %s of Instance %s fails on node %s", row->name, ledger->key,
                             ledger->node);
    }
    return maintenance_obstacle(device, claim && !claim->is_spent);
}

/* Why the slot cannot go to a container here, under this pool id or NULL; NULL if it can.
 * The caller owns the result. */
static char *obstacle(const struct device_slots *device, const char *slot, const char *pool_id)
{
    return obstacle_given(device, slot, pool_id,
                          ledger_rival(device->ledger, device->instance, slot));
}

bool device_slot_is_coming(const struct device_slots *device, const char *slot)
{
    if (!awaits_handover(device))
        return false;

    const struct handover *handover = device->instance->status.handover;
    cleanup_free char *problem = obstacle_given(device, slot, NULL, NULL);

    return !problem && strlist_contains(&handover->slots, slot) &&
           text_equal(ledger_rival(device->ledger, device->instance, slot), handover->from);
}

bool device_slot_is_usable(const struct device_slots *device, const char *slot, const char *pool_id)
{
    cleanup_free char *problem = obstacle(device, slot, pool_id);

    return problem == NULL;
}

char *device_free_slot(const struct device_slots *device)
{
    for (int64_t number = 0; device->seen && number < device->capacity; number++) {
        cleanup_free char *slot = slot_id(device->ledger->name, number);

        if (ledger_is_free(device->ledger, device->instance, slot))
            return device_slot_is_usable(device, slot, NULL) ? STEAL(slot) : NULL;
    }
    return NULL;
}

struct claim *device_set_find_claim(const struct device_set *set, const char *id,
                                    const struct device_slots **ret_device)
{
    for (size_t i = 0; i < set->count; i++) {
        const struct ledger *ledger = set->devices[i].ledger;
        struct claim *claim =
            set->pool_name ? ledger_find_pool_id(ledger, id) : ledger_find(ledger, id);

        if (claim) {
            *ret_device = &set->devices[i];
            return claim;
        }
    }
    return NULL;
}

bool device_stands_behind_any(const struct device_slots *device, const struct strlist *pool_ids)
{
    for (size_t i = 0; i < pool_ids->count; i++) {
        if (ledger_find_pool_id(device->ledger, pool_ids->items[i]))
            return true;
    }
    return false;
}

static int explain_empty_pool(const struct device_set *set, struct error *err)
{
    cleanup_buffer struct buffer holders = { 0 };
    size_t named = 0;

    for (size_t i = 0; i < set->count; i++) {
        const struct device_slots *device = &set->devices[i];

        for (int64_t number = 0; number < device->capacity && named < MAX_HOLDERS_NAMED;
             number++, named++) {
            cleanup_free char *slot = slot_id(device->ledger->name, number);
            cleanup_free char *problem = obstacle(device, slot, "");

            buffer_printf(&holders, "; %s", text_or(problem, slot));
        }
    }
    return error_set(err, "no device of Configuration %s has a free slot here%s", set->pool_name,
                     buffer_text(&holders));
}

static int score_of(const struct device_slots *device)
{
    return device->instance ? device->instance->maintenance.score : DEFAULT_SCORE;
}

/* A container that asks for two wants two devices, if there are two to be had. */
static bool is_better_spare(const struct device_slots *device, const struct device_slots *best,
                            const struct strlist *ids)
{
    if (device_stands_behind_any(device, ids) != device_stands_behind_any(best, ids))
        return device_stands_behind_any(best, ids);
    if (score_of(device) != score_of(best))
        return score_of(device) > score_of(best);
    return device->ledger->claim_count < best->ledger->claim_count;
}

static void give_out(const struct device_slots *device, const char *slot, const char *pool_id)
{
    struct claim *claim = ledger_claim(device->ledger, slot, pool_id);

    text_replace(&claim->revision, device->seen->revision);
}

static int bind_spare(const struct device_set *set, const char *id, const struct strlist *ids,
                      struct error *err)
{
    const struct device_slots *best = NULL;
    cleanup_free char *best_slot = NULL;

    if (slot_number(set->pool_name, id) < 0)
        return error_set(err, "%s is not a device id of Configuration %s", id, set->pool_name);

    for (size_t i = 0; i < set->count; i++) {
        const struct device_slots *device = &set->devices[i];
        cleanup_free char *slot = device_free_slot(device);

        if (!slot)
            continue;

        if (!best || is_better_spare(device, best, ids)) {
            best = device;
            text_replace(&best_slot, slot);
        }
    }

    if (!best)
        return explain_empty_pool(set, err);
    give_out(best, best_slot, id);
    return 0;
}

static int claim_one(const struct device_set *set, const char *id, const struct strlist *ids,
                     struct strlist *fresh, struct error *err)
{
    const char *pool_id = set->pool_name ? id : set->claim_id;
    const struct device_slots *device = set->devices;
    const struct claim *claim = device_set_find_claim(set, id, &device);

    /* Another node was quicker, or has had the slot since. Any other serves a pool id as well. */
    if (set->pool_name && claim && ledger_rival(device->ledger, device->instance, claim->slot))
        ledger_drop(device->ledger, STEAL(claim)->slot);

    if (set->pool_name && !claim) {
        strlist_add_once(fresh, id);
        return bind_spare(set, id, ids, err);
    }
    if (!device)
        return error_set(err, "the Instance of %s is gone", id);

    cleanup_free char *slot = xstrdup(claim ? claim->slot : id);
    cleanup_free char *problem = obstacle(device, slot, pool_id);
    if (problem)
        return error_set(err, "%s", problem);

    if (!claim)
        strlist_add_once(fresh, id);
    give_out(device, slot, pool_id);
    return 0;
}

int device_set_claim(const struct device_set *set, const struct strlist *ids, struct strlist *fresh,
                     struct error *err)
{
    for (size_t i = 0; i < ids->count; i++) {
        if (claim_one(set, ids->items[i], ids, fresh, err) < 0)
            return -1;
    }
    return 0;
}
