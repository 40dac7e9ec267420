#include "agent/deviceplugin/advertised_devices.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/model/slots.h"

void advertised_done(struct advertised_devices *offers)
{
    for (size_t i = 0; i < offers->count; i++)
        free(offers->items[i].id);
    free(offers->items);
    *offers = (struct advertised_devices){ 0 };
}

bool advertised_equal(const struct advertised_devices *a, const struct advertised_devices *b)
{
    for (size_t i = 0; a->count == b->count && i < a->count; i++) {
        if (a->items[i].is_healthy != b->items[i].is_healthy ||
            !text_equal(a->items[i].id, b->items[i].id))
            return false;
    }
    return a->count == b->count;
}

static void add_offer(struct advertised_devices *offers, const char *id, bool is_healthy)
{
    *ARRAY_APPEND(offers->items, offers->count) =
        (struct advertised_device){ xstrdup(id), is_healthy };
}

static void list_slots(const struct device_slots *device, struct advertised_devices *offers)
{
    cleanup_free char *free_slot = device_free_slot(device);

    for (int64_t number = 0; number < device->capacity; number++) {
        cleanup_free char *slot = slot_id(device->ledger->name, number);
        bool is_promised = !free_slot && device_slot_is_coming(device, slot);

        add_offer(offers, slot, is_promised || device_slot_is_usable(device, slot, NULL));
    }
}

static void list_pool(const struct device_set *set, struct advertised_devices *offers)
{
    struct table in_use = { 0 };
    size_t spares = 0;

    for (size_t i = 0; i < set->count; i++) {
        const struct device_slots *device = &set->devices[i];
        cleanup_free char *slot = device_free_slot(device);

        spares += slot ? 1 : 0;
        for (size_t k = 0; k < device->ledger->claim_count; k++) {
            struct claim *claim = &device->ledger->claims[k];

            if (claim->pool_id && !slot_id_is_of_claim(claim->pool_id) &&
                !table_put(&in_use, claim->pool_id, claim) &&
                slot_number(device->ledger->name, claim->slot) < device->capacity)
                add_offer(offers, claim->pool_id,
                          device_slot_is_usable(device, claim->slot, claim->pool_id));
        }
    }

    for (int64_t number = 0; spares > 0; number++) {
        cleanup_free char *id = slot_id(set->pool_name, number);

        if (!table_get(&in_use, id)) {
            add_offer(offers, id, true);
            spares--;
        }
    }
    table_done(&in_use, NULL);
}

static int compare_ids(const void *a, const void *b)
{
    const struct advertised_device *left = a;
    const struct advertised_device *right = b;

    return strverscmp(left->id, right->id);
}

struct advertised_devices advertised_list(const struct device_set *set)
{
    struct advertised_devices offers = { 0 };

    if (set->pool_name)
        list_pool(set, &offers);
    else if (set->count > 0)
        list_slots(&set->devices[0], &offers);
    ARRAY_SORT(offers.items, offers.count, compare_ids);
    return offers;
}

static int64_t rank_among_members(const struct device_slots *device)
{
    int64_t rank = 0;

    for (size_t i = 0; device->instance && i < device->instance->nodes.count; i++)
        rank += strcmp(device->instance->nodes.items[i], device->ledger->node) < 0 ? 1 : 0;
    return rank;
}

/* Lower is better. */
static int64_t cost_of(const struct device_set *set, const char *id, const struct strlist *chosen)
{
    enum {
        HELD,
        FREE,
        SAME_DEVICE_AGAIN,
        UNUSABLE
    };
    const int64_t tier = INT32_MAX;
    const struct device_slots *device = set->devices;
    const struct claim *claim = device_set_find_claim(set, id, &device);

    if (set->pool_name && !claim)
        return FREE * tier;
    if (!device ||
        !device_slot_is_usable(device, claim ? claim->slot : id, set->pool_name ? id : NULL))
        return UNUSABLE * tier;
    if (claim)
        return (set->pool_name && device_stands_behind_any(device, chosen) ? SAME_DEVICE_AGAIN
                                                                           : HELD) *
               tier;

    /* Each member starts at its own slot, so that brokers which start together do not collide. */
    int64_t start = rank_among_members(device) % device->capacity;
    return FREE * tier +
           (slot_number(device->ledger->name, id) - start + device->capacity) % device->capacity;
}

void advertised_prefer(const struct device_set *set, const struct strlist *available, size_t size,
                       struct strlist *chosen)
{
    while (chosen->count < size) {
        const char *best = NULL;
        int64_t best_cost = 0;

        for (size_t i = 0; i < available->count; i++) {
            const char *id = available->items[i];
            if (strlist_contains(chosen, id))
                continue;

            int64_t cost = cost_of(set, id, chosen);
            if (!best || cost < best_cost || (cost == best_cost && strverscmp(id, best) < 0)) {
                best = id;
                best_cost = cost;
            }
        }
        if (!best)
            return;
        strlist_add(chosen, best);
    }
}
