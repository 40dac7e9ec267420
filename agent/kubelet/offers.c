#include "agent/kubelet/offers.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/buffer.h"
#include "common/base/text.h"
#include "common/model/slots.h"

#define MAX_HOLDERS_NAMED 10

void offers_done(struct offers *offers)
{
    for (size_t i = 0; i < offers->count; i++)
        free(offers->items[i].id);
    free(offers->items);
    *offers = (struct offers){ 0 };
}

bool offers_equal(const struct offers *a, const struct offers *b)
{
    for (size_t i = 0; a->count == b->count && i < a->count; i++) {
        if (a->items[i].is_healthy != b->items[i].is_healthy ||
            !text_equal(a->items[i].id, b->items[i].id))
            return false;
    }
    return a->count == b->count;
}

/* NULL unless an operator has closed the device here. The caller owns the result. */
static char *maintenance_obstacle(const struct stock *stock, bool is_held)
{
    enum maintenance_state closing = is_held ? MAINTENANCE_DRAINING : MAINTENANCE_CORDONED;

    if (stock->instance && stock->instance->maintenance.state >= closing)
        return xasprintf("Instance %s is %s", stock->ledger->key,
                         maintenance_state_name(stock->instance->maintenance.state));
    if (stock->node_state >= closing)
        return xasprintf("node %s is %s", stock->ledger->node,
                         maintenance_state_name(stock->node_state));
    return NULL;
}

/* Why the slot cannot go to a container here, under this pool id or NULL; NULL if it can.
 * The caller owns the result. */
static char *obstacle(const struct stock *stock, const char *slot, const char *pool_id)
{
    const struct ledger *ledger = stock->ledger;
    const struct claim *claim = ledger_find(ledger, slot);
    const char *rival = ledger_rival(ledger, stock->instance, slot);
    int64_t number = slot_number(ledger->name, slot);

    if (number < 0 || number >= stock->capacity)
        return xasprintf("%s is not one of the %" PRId64 " slots of Instance %s", slot,
                         stock->capacity, ledger->key);
    if (rival)
        return xasprintf("slot %s is held by node %s", slot, rival);
    if (claim && !text_equal(claim->pool_id, pool_id))
        return xasprintf("slot %s is held by this node, %s, as %s", slot, ledger->node,
                         text_or(claim->pool_id, slot));
    if (!stock->sighting)
        return xasprintf("node %s does not see the device of Instance %s", ledger->node,
                         ledger->key);
    if (stock->failing_probe)
        return xasprintf("probe %s of Instance %s fails on node %s", stock->failing_probe,
                         ledger->key, ledger->node);
    return maintenance_obstacle(stock, claim && !claim->is_spent);
}

static bool is_usable(const struct stock *stock, const char *slot, const char *pool_id)
{
    cleanup_free char *problem = obstacle(stock, slot, pool_id);

    return problem == NULL;
}

/* The lowest one, or NULL. The caller owns the result. */
static char *free_slot(const struct stock *stock)
{
    for (int64_t number = 0; stock->sighting && number < stock->capacity; number++) {
        cleanup_free char *slot = slot_id(stock->ledger->name, number);

        if (ledger_is_free(stock->ledger, stock->instance, slot))
            return is_usable(stock, slot, NULL) ? STEAL(slot) : NULL;
    }
    return NULL;
}

static void add_offer(struct offers *offers, const char *id, bool is_healthy)
{
    *ARRAY_APPEND(offers->items, offers->count) = (struct offer){ xstrdup(id), is_healthy };
}

static void list_slots(const struct stock *stock, struct offers *offers)
{
    for (int64_t number = 0; number < stock->capacity; number++) {
        cleanup_free char *slot = slot_id(stock->ledger->name, number);

        add_offer(offers, slot, is_usable(stock, slot, NULL));
    }
}

static void list_pool(const struct shelf *shelf, struct offers *offers)
{
    struct table in_use = { 0 };
    size_t spares = 0;

    for (size_t i = 0; i < shelf->count; i++) {
        const struct stock *stock = &shelf->stocks[i];
        cleanup_free char *slot = free_slot(stock);

        spares += slot ? 1 : 0;
        for (size_t k = 0; k < stock->ledger->claim_count; k++) {
            struct claim *claim = &stock->ledger->claims[k];

            if (claim->pool_id && !table_put(&in_use, claim->pool_id, claim) &&
                slot_number(stock->ledger->name, claim->slot) < stock->capacity)
                add_offer(offers, claim->pool_id, is_usable(stock, claim->slot, claim->pool_id));
        }
    }

    for (int64_t number = 0; spares > 0; number++) {
        cleanup_free char *id = slot_id(shelf->pool_name, number);

        if (!table_get(&in_use, id)) {
            add_offer(offers, id, true);
            spares--;
        }
    }
    table_done(&in_use, NULL);
}

static int compare_ids(const void *a, const void *b)
{
    const struct offer *left = a;
    const struct offer *right = b;

    return strverscmp(left->id, right->id);
}

struct offers offers_list(const struct shelf *shelf)
{
    struct offers offers = { 0 };

    if (shelf->pool_name)
        list_pool(shelf, &offers);
    else if (shelf->count > 0)
        list_slots(&shelf->stocks[0], &offers);
    ARRAY_SORT(offers.items, offers.count, compare_ids);
    return offers;
}

struct claim *shelf_find_claim(const struct shelf *shelf, const char *id,
                               const struct stock **ret_stock)
{
    for (size_t i = 0; i < shelf->count; i++) {
        const struct ledger *ledger = shelf->stocks[i].ledger;
        struct claim *claim =
            shelf->pool_name ? ledger_find_pool_id(ledger, id) : ledger_find(ledger, id);

        if (claim) {
            *ret_stock = &shelf->stocks[i];
            return claim;
        }
    }
    return NULL;
}

static bool stands_behind_any(const struct stock *stock, const struct strlist *pool_ids)
{
    for (size_t i = 0; i < pool_ids->count; i++) {
        if (ledger_find_pool_id(stock->ledger, pool_ids->items[i]))
            return true;
    }
    return false;
}

static int64_t rank_among_members(const struct stock *stock)
{
    int64_t rank = 0;

    for (size_t i = 0; stock->instance && i < stock->instance->nodes.count; i++)
        rank += strcmp(stock->instance->nodes.items[i], stock->ledger->node) < 0 ? 1 : 0;
    return rank;
}

/* Lower is better. */
static int64_t cost_of(const struct shelf *shelf, const char *id, const struct strlist *chosen)
{
    enum {
        HELD,
        FREE,
        SAME_DEVICE_AGAIN,
        UNUSABLE
    };
    const int64_t tier = INT32_MAX;
    const struct stock *stock = shelf->stocks;
    const struct claim *claim = shelf_find_claim(shelf, id, &stock);

    if (shelf->pool_name && !claim)
        return FREE * tier;
    if (!stock || !is_usable(stock, claim ? claim->slot : id, shelf->pool_name ? id : NULL))
        return UNUSABLE * tier;
    if (claim)
        return (shelf->pool_name && stands_behind_any(stock, chosen) ? SAME_DEVICE_AGAIN : HELD) *
               tier;

    /* Each member starts at its own slot, so that brokers which start together do not collide. */
    int64_t start = rank_among_members(stock) % stock->capacity;
    return FREE * tier +
           (slot_number(stock->ledger->name, id) - start + stock->capacity) % stock->capacity;
}

void offers_prefer(const struct shelf *shelf, const struct strlist *available, size_t size,
                   struct strlist *chosen)
{
    while (chosen->count < size) {
        const char *best = NULL;
        int64_t best_cost = 0;

        for (size_t i = 0; i < available->count; i++) {
            const char *id = available->items[i];
            if (strlist_contains(chosen, id))
                continue;

            int64_t cost = cost_of(shelf, id, chosen);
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

static int explain_empty_pool(const struct shelf *shelf, struct error *err)
{
    cleanup_buffer struct buffer holders = { 0 };
    size_t named = 0;

    for (size_t i = 0; i < shelf->count; i++) {
        const struct stock *stock = &shelf->stocks[i];

        for (int64_t number = 0; number < stock->capacity && named < MAX_HOLDERS_NAMED;
             number++, named++) {
            cleanup_free char *slot = slot_id(stock->ledger->name, number);
            cleanup_free char *problem = obstacle(stock, slot, "");

            buffer_printf(&holders, "; %s", text_or(problem, slot));
        }
    }
    return error_set(err, "no device of Configuration %s has a free slot here%s", shelf->pool_name,
                     buffer_text(&holders));
}

static int score_of(const struct stock *stock)
{
    return stock->instance ? stock->instance->maintenance.score : DEFAULT_SCORE;
}

/* A container that asks for two wants two devices, if there are two to be had. */
static bool is_better_spare(const struct stock *stock, const struct stock *best,
                            const struct strlist *ids)
{
    if (stands_behind_any(stock, ids) != stands_behind_any(best, ids))
        return stands_behind_any(best, ids);
    if (score_of(stock) != score_of(best))
        return score_of(stock) > score_of(best);
    return stock->ledger->claim_count < best->ledger->claim_count;
}

static int bind_spare(const struct shelf *shelf, const char *id, const struct strlist *ids,
                      struct error *err)
{
    const struct stock *best = NULL;
    cleanup_free char *best_slot = NULL;

    if (slot_number(shelf->pool_name, id) < 0)
        return error_set(err, "%s is not a device id of Configuration %s", id, shelf->pool_name);

    for (size_t i = 0; i < shelf->count; i++) {
        const struct stock *stock = &shelf->stocks[i];
        cleanup_free char *slot = free_slot(stock);

        if (!slot)
            continue;

        if (!best || is_better_spare(stock, best, ids)) {
            best = stock;
            text_replace(&best_slot, slot);
        }
    }

    if (!best)
        return explain_empty_pool(shelf, err);
    ledger_claim(best->ledger, best_slot, id);
    return 0;
}

static int claim_one(const struct shelf *shelf, const char *id, const struct strlist *ids,
                     struct strlist *fresh, struct error *err)
{
    const char *pool_id = shelf->pool_name ? id : NULL;
    const struct stock *stock = shelf->stocks;
    const struct claim *claim = shelf_find_claim(shelf, id, &stock);

    /* Another node was quicker, or has had the slot since. Any other serves a pool id as well. */
    if (pool_id && claim && ledger_rival(stock->ledger, stock->instance, claim->slot))
        ledger_drop(stock->ledger, STEAL(claim)->slot);

    if (pool_id && !claim) {
        strlist_add_once(fresh, id);
        return bind_spare(shelf, id, ids, err);
    }
    if (!stock)
        return error_set(err, "the Instance of %s is gone", id);

    cleanup_free char *slot = xstrdup(claim ? claim->slot : id);
    cleanup_free char *problem = obstacle(stock, slot, pool_id);
    if (problem)
        return error_set(err, "%s", problem);

    if (!claim)
        strlist_add_once(fresh, id);
    ledger_claim(stock->ledger, slot, pool_id);
    return 0;
}

int shelf_claim(const struct shelf *shelf, const struct strlist *ids, struct strlist *fresh,
                struct error *err)
{
    for (size_t i = 0; i < ids->count; i++) {
        if (claim_one(shelf, ids->items[i], ids, fresh, err) < 0)
            return -1;
    }
    return 0;
}
