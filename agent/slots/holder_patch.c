#include "agent/slots/holder_patch.h"

#include <string.h>

#include "common/base/memory.h"
#include "common/base/text.h"
#include "common/kube/patch.h"

#define ROWS "/status/holders"

static bool names_pod(const struct holder_row *row, const char *pod)
{
    cleanup_free char *named = object_key(row->namespace, row->pod);

    return text_equal(named, pod);
}

static struct json *row_of(const struct ledger *ledger, const struct claim *claim)
{
    cleanup_free char *namespace = xstrndup(claim->pod, strcspn(claim->pod, "/"));

    return holder_row_to_json(
        &(struct holder_row){ claim->slot, ledger->node, namespace, basename(claim->pod) });
}

static void mend_stored_rows(struct json *patch, const struct ledger *ledger,
                             const struct holder_rows *rows)
{
    /* From the end, so that the indexes stay right. */
    for (size_t i = rows->count; i > 0; i--) {
        const struct holder_row *row = &rows->items[i - 1];
        const struct claim *claim =
            text_equal(row->node, ledger->node) ? ledger_find(ledger, row->slot) : NULL;

        /* Until the kubelet has answered, as after our restart, the row stands. */
        if (!claim || (claim->pod ? names_pod(row, claim->pod) : claim->unlisted_ms == 0))
            continue;

        cleanup_free char *path = patch_require_row(patch, ROWS, i - 1, ledger->node);
        patch_test(patch, path, "slot", json_new_string(row->slot));
        if (claim->pod)
            patch_replace(patch, path, row_of(ledger, claim));
        else
            patch_remove(patch, path, NULL);
    }
}

struct json *holder_patch_new(const struct ledger *ledger, const struct instance *instance)
{
    if (!instance || ledger->claim_count == 0)
        return NULL;

    const struct holder_rows *rows = &instance->status.holders;
    cleanup_json struct json *patch = patch_new(&instance->object);
    bool has_list = rows->count > 0;

    mend_stored_rows(patch, ledger, rows);
    for (size_t i = 0; i < ledger->claim_count; i++) {
        const struct claim *claim = &ledger->claims[i];

        if (claim->pod && ledger_is_recorded(ledger, instance, claim) &&
            !holder_rows_find(rows, ledger->node, claim->slot))
            patch_append_row(patch, &instance->object, ROWS, &has_list, row_of(ledger, claim));
    }
    return patch_has_changes(patch) ? STEAL(patch) : NULL;
}
