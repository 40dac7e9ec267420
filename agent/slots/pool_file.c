#include "agent/slots/pool_file.h"

#include <stdlib.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/json/reader.h"
#include "common/json/writer.h"
#include "common/model/slots.h"

#define FORMAT 1

/* An id is reused, so rows are few. The oldest go only after very many Configurations. */
#define MAX_ROWS 10000

struct pool_file {
    char *path;
    struct json *content;
    char *logged_problem;
};

struct pool_file *pool_file_new(const char *directory)
{
    struct pool_file *file = NEW(struct pool_file);
    cleanup_error struct error err = { 0 };

    /* A restarting kubelet clears this directory of sockets, and of nothing else. */
    file->path = xasprintf("%s/vigla-pool-ids.json", directory);
    if (file_exists(file->path)) {
        cleanup_free char *text = file_read_trimmed(file->path, &err);
        file->content = text ? json_parse(text, &err) : NULL;
    }
    if (err.message)
        log_warn("cannot read remembered device ids; relying on deviceUsage alone", "file",
                 file->path, "error", err.message);

    if (!json_is(json_get(file->content, "ids"), JSON_OBJECT)) {
        json_free(file->content);
        file->content = json_new(JSON_OBJECT);
        json_set_int(file->content, "format", FORMAT);
        json_ensure(file->content, "ids", JSON_OBJECT);
    }
    return file;
}

void pool_file_free(struct pool_file *file)
{
    json_free(file->content);
    free(file->logged_problem);
    free(file->path);
    free(file);
}

const char *pool_file_slot(const struct pool_file *file, const char *instance_key,
                           const char *pool_id)
{
    const struct json *row = json_at(file->content, "ids", pool_id);

    return text_equal(json_text_at(row, "instance"), instance_key) ? json_text_at(row, "slot")
                                                                   : NULL;
}

void pool_file_note(struct pool_file *file, const struct ledger *ledger)
{
    struct json *rows = json_get(file->content, "ids");
    cleanup_error struct error err = { 0 };
    bool has_changed = false;

    for (size_t i = 0; i < ledger->claim_count; i++) {
        const struct claim *claim = &ledger->claims[i];

        if (!claim->pool_id || slot_id_is_of_claim(claim->pool_id) ||
            text_equal(pool_file_slot(file, ledger->key, claim->pool_id), claim->slot))
            continue;
        if (json_count(rows) >= MAX_ROWS)
            json_remove(rows, rows->first->key);

        struct json *row = json_set(rows, claim->pool_id, json_new(JSON_OBJECT));
        json_set_string(row, "instance", ledger->key);
        json_set_string(row, "slot", claim->slot);
        has_changed = true;
    }
    if (!has_changed)
        return;

    cleanup_free char *text = json_write(file->content);
    file_replace(file->path, text, &err);
    if (log_is_news(&file->logged_problem, err.message) && err.message)
        log_warn("cannot remember device ids", "error", err.message);
}
