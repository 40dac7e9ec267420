#include "agent/slots/holders.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/base/text.h"
#include "common/model/dra.h"
#include "common/model/names.h"
#include "common/model/slots.h"

static void ids_free(void *ids)
{
    strmap_done(ids);
    free(ids);
}

void holders_done(struct holders *holders)
{
    table_done(&holders->by_resource, ids_free);
}

void holders_add(struct holders *holders, const char *resource, const char *id, const char *pod)
{
    struct strmap *ids = table_get(&holders->by_resource, resource);

    if (!ids) {
        ids = NEW(struct strmap);
        table_put(&holders->by_resource, resource, ids);
    }
    strmap_set(ids, id, pod);
}

const struct strmap *holders_of(const struct holders *holders, const char *key)
{
    static const struct strmap none;
    cleanup_free char *resource = name_of_resource(basename(key));
    const struct strmap *ids = table_get(&holders->by_resource, resource);

    return ids ? ids : &none;
}

static const char *find_pod(const struct holders *holders, const struct ledger *ledger,
                            const struct claim *claim)
{
    if (slot_id_is_of_claim(claim->pool_id)) {
        const struct strmap *pods = table_get(&holders->by_resource, ledger->key);
        cleanup_free char *device = dra_device_name(slot_number(ledger->name, claim->slot));

        return pods ? strmap_get(pods, device) : NULL;
    }

    const char *key = claim->pool_id ? ledger->configuration_key : ledger->key;

    return strmap_get(holders_of(holders, key), text_or(claim->pool_id, claim->slot));
}

int64_t holders_judge(const struct holders *holders, const struct strmap *pinned,
                      struct ledger *ledger, int64_t now_ms)
{
    int64_t next_ms = NEVER_MS;

    for (size_t i = 0; i < ledger->claim_count; i++) {
        struct claim *claim = &ledger->claims[i];

        if (!holders) {
            claim->unlisted_ms = 0;
            continue;
        }

        text_replace(&claim->pod, find_pod(holders, ledger, claim));
        if (claim->pod)
            text_replace(&claim->last_pod, claim->pod);

        bool is_pinned = pinned && text_equal(strmap_get(pinned, claim->slot), claim->pool_id);

        /* A reboot loses the pins, and an Unprepare is final whatever the kubelet still lists. */
        bool is_unprepared = slot_id_is_of_claim(claim->pool_id) && claim->is_spent;
        bool is_in_use = (is_pinned && claim->pool_id) || (claim->pod && !is_unprepared);
        int64_t spent_at_ms = claim_note_listing(claim, is_in_use, now_ms);

        next_ms = MIN(next_ms, spent_at_ms);
    }
    return next_ms;
}

void holders_release_handed_over(struct ledger *ledger, const struct instance *instance)
{
    const struct handover *handover = ledger_outgoing(ledger, instance);

    if (!handover)
        return;

    cleanup_free char *predecessor = object_key(instance->object.namespace, handover->pod);

    for (size_t i = 0; i < ledger->claim_count; i++) {
        struct claim *claim = &ledger->claims[i];

        claim->is_spent |= claim->unlisted_ms != 0 && text_equal(claim->last_pod, predecessor);
    }
}
