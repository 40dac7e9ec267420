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

/* Without a whole view of the device, the stored answer stands. stored may be NULL. */
static bool is_outdated(const struct claim *claim, const struct seen_device *seen,
                        const struct holder_row *stored)
{
    if (!claim->revision)
        return false;
    if (!seen || seen->device.is_incomplete)
        return stored && stored->is_outdated && text_equal(stored->revision, claim->revision);
    return !text_equal(claim->revision, seen->revision) &&
           !strlist_contains(&seen->device.former_revisions, claim->revision);
}

static bool is_right(const struct holder_row *row, const struct claim *claim,
                     const struct seen_device *seen)
{
    /* Until the kubelet has answered, as after our restart, the row stands. */
    if (!claim->pod)
        return claim->unlisted_ms == 0;
    return names_pod(row, claim->pod) && text_equal(row->revision, text_or(claim->revision, "")) &&
           row->is_outdated == is_outdated(claim, seen, row);
}

static struct json *row_of(const struct ledger *ledger, const struct claim *claim, bool outdated)
{
    cleanup_free char *namespace = xstrndup(claim->pod, strcspn(claim->pod, "/"));
    struct holder_row row = {
        .slot = claim->slot,
        .node = ledger->node,
        .namespace = namespace,
        .pod = basename(claim->pod),
        .revision = claim->revision,
        .is_outdated = outdated,
    };

    return holder_row_to_json(&row);
}

static void mend_stored_rows(struct json *patch, const struct ledger *ledger,
                             const struct holder_rows *rows, const struct seen_device *seen)
{
    /* From the end, so that the indexes stay right. */
    for (size_t i = rows->count; i > 0; i--) {
        const struct holder_row *row = &rows->items[i - 1];
        const struct claim *claim =
            text_equal(row->node, ledger->node) ? ledger_find(ledger, row->slot) : NULL;

        if (!claim || is_right(row, claim, seen))
            continue;

        cleanup_free char *path = patch_require_row(patch, ROWS, i - 1, ledger->node);
        patch_test(patch, path, "slot", json_new_string(row->slot));
        if (claim->pod)
            patch_replace(patch, path, row_of(ledger, claim, is_outdated(claim, seen, row)));
        else
            patch_remove(patch, path, NULL);
    }
}

struct json *holder_patch_new(const struct ledger *ledger, const struct instance *instance,
                              const struct seen_device *seen)
{
    if (!instance || ledger->claim_count == 0)
        return NULL;

    const struct holder_rows *rows = &instance->status.holders;
    cleanup_json struct json *patch = patch_new(&instance->object);
    bool has_list = rows->count > 0;

    mend_stored_rows(patch, ledger, rows, seen);
    for (size_t i = 0; i < ledger->claim_count; i++) {
        const struct claim *claim = &ledger->claims[i];

        if (claim->pod && ledger_is_recorded(ledger, instance, claim) &&
            !holder_rows_find(rows, ledger->node, claim->slot))
            patch_append_row(patch, &instance->object, ROWS, &has_list,
                             row_of(ledger, claim, is_outdated(claim, seen, NULL)));
    }
    return patch_has_changes(patch) ? STEAL(patch) : NULL;
}

void holder_revisions_recall(struct ledger *ledger, const struct instance *instance,
                             const struct seen_device *seen)
{
    for (size_t i = 0; instance && i < ledger->claim_count; i++) {
        struct claim *claim = &ledger->claims[i];

        if (claim->revision || !claim->pod)
            continue;

        const struct holder_row *row =
            holder_rows_find(&instance->status.holders, ledger->node, claim->slot);

        if (row && names_pod(row, claim->pod) && !text_is_empty(row->revision))
            claim->revision = xstrdup(row->revision);
        else if (seen && !seen->device.is_incomplete)
            claim->revision = xstrdup(seen->revision);
    }
}
