#include "agent/report/probe_patch.h"

#include "common/base/text.h"
#include "common/kube/patch.h"

#define ROWS "/status/probes"

/* The caller owns the row's path. */
static char *require_row(struct json *patch, const struct probe_rows *stored, size_t index)
{
    char *path = patch_require_row(patch, ROWS, index, stored->items[index].node);

    patch_test(patch, path, "name", json_new_string(stored->items[index].name));
    return path;
}

static void mend_stored_rows(struct json *patch, const struct probe_rows *stored, const char *node,
                             const struct probes *probes, const struct probe_rows *rows)
{
    /* From the end, so that the indexes stay right. */
    for (size_t i = stored->count; i > 0; i--) {
        const struct probe_row *old = &stored->items[i - 1];

        if (!text_equal(old->node, node))
            continue;

        const struct probe_row *new = probe_rows_find(rows, node, old->name);
        bool is_gone = !probes_find(probes, old->name);
        bool differs = new && (new->state != old->state || !text_equal(new->message, old->message));
        cleanup_free char *path = is_gone || differs ? require_row(patch, stored, i - 1) : NULL;

        if (is_gone)
            patch_remove(patch, path, NULL);
        else if (differs)
            patch_replace(patch, path, probe_row_to_json(new));
    }
}

void probe_patch_report(struct json *patch, const struct instance *instance, const char *node,
                        const struct probes *probes, const struct probe_rows *rows)
{
    const struct probe_rows *stored = &instance->status.probes;
    bool has_list = instance->has_probe_list;

    mend_stored_rows(patch, stored, node, probes, rows);

    for (size_t i = 0; i < rows->count; i++) {
        const struct probe_row *row = &rows->items[i];

        if (!probe_rows_find(stored, node, row->name) && probes_find(probes, row->name))
            patch_append_row(patch, &instance->object, ROWS, &has_list, probe_row_to_json(row));
    }
}

void probe_patch_withdraw(struct json *patch, const struct instance *instance, const char *node)
{
    mend_stored_rows(patch, &instance->status.probes, node, &(struct probes){ 0 },
                     &(struct probe_rows){ 0 });
}
