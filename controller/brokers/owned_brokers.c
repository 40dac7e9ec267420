#include "controller/brokers/owned_brokers.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"

static void gather(const struct informers *informers, const struct object *owner,
                   enum broker_owner kind, struct owned_brokers *owned)
{
    struct index_bucket named = informers_find(informers, BROKERS_BY_OWNER, owner->key);

    for (size_t i = 0; i < named.count; i++) {
        const struct broker *broker = named.items[i];

        if (broker->owner != kind || owned->context.unwatched[broker->kind])
            continue;

        if (text_equal(broker->owner_uid, owner->uid)) {
            *ARRAY_APPEND(owned->items, owned->count) = broker;
            if (broker->kind == BROKER_JOB && kind == OWNED_BY_INSTANCE)
                gather(informers, &broker->object, OWNED_BY_JOB, owned);
        } else if (kind != OWNED_BY_JOB && broker->object.created_ms <= owner->created_ms) {
            /* A younger one may belong to a successor that our cache has yet to show. */
            *ARRAY_APPEND(owned->context.leftovers, owned->context.leftover_count) = broker;
        }
    }
}

static int compare_names(const void *a, const void *b)
{
    const struct broker *const *left = a;
    const struct broker *const *right = b;

    return strcmp((*left)->object.name, (*right)->object.name);
}

struct owned_brokers owned_brokers_find(const struct informers *informers,
                                        const struct object *owner, enum broker_owner kind)
{
    struct owned_brokers owned = { 0 };

    for (size_t i = 0; i < BROKER_KIND_COUNT; i++)
        owned.context.unwatched[i] = informers_problem(informers, (enum watched)i);

    gather(informers, owner, kind, &owned);
    ARRAY_SORT(owned.items, owned.count, compare_names);
    return owned;
}

void owned_brokers_done(struct owned_brokers *owned)
{
    free(owned->items);
    free(owned->context.leftovers);
}
