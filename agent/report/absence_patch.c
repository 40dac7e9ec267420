#include "agent/report/absence_patch.h"

#include "common/base/text.h"
#include "common/kube/patch.h"
#include "common/net/failure.h"

#define ROWS "/status/absences"

static bool is_good_enough(const struct absence_row *stored, const struct absence_row *wanted,
                           bool is_general)
{
    return stored->is_removed == wanted->is_removed &&
           (is_general || failure_causes_are_alike(stored->message, wanted->message));
}

void absence_patch_report(struct json *patch, const struct instance *instance, const char *node,
                          struct evidence evidence, bool is_withdrawal)
{
    if (!evidence.cause)
        return;

    const struct absence_rows *rows = &instance->status.absences;
    const struct absence_row *stored = absence_rows_find(rows, node);
    cleanup_free char *message = text_printable(evidence.cause, MAX_ABSENCE_MESSAGE_BYTES);
    struct absence_row wanted = { node, message, evidence.is_removed };
    bool has_list = rows->count > 0;

    if (!stored) {
        patch_append_row(patch, &instance->object, ROWS, &has_list, absence_row_to_json(&wanted));
    } else if (is_withdrawal || !is_good_enough(stored, &wanted, evidence.is_general)) {
        cleanup_free char *path =
            patch_require_row(patch, ROWS, (size_t)(stored - rows->items), node);

        patch_replace(patch, path, absence_row_to_json(&wanted));
    }
}
