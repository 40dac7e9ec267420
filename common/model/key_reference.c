#include "common/model/key_reference.h"

#include <string.h>

#include "common/base/text.h"

int insert_as_it_is(struct buffer *text, const struct key_reference *reference, struct error *err)
{
    buffer_add(text, reference->value);
    return 0;
}

char *key_references_expand(const char *written, const struct strmap *properties, inserter *insert,
                            struct error *err)
{
    cleanup_buffer struct buffer text = { 0 };

    while (*written) {
        const char *end = text_starts_with(written, "$(") ? strchr(written, ')') : NULL;

        if (text_starts_with(written, "$$(")) {
            buffer_add(&text, "$(");
            written += strlen("$$(");
            continue;
        }
        if (!end) {
            buffer_add_bytes(&text, written++, 1);
            continue;
        }

        cleanup_free char *key = xstrndup(written + 2, (size_t)(end - written) - 2);
        struct key_reference reference = { key, strmap_get(properties, key), end + 1 };

        if (!reference.value) {
            error_set(err, "$(%s) is not a property of this device", key);
            return NULL;
        }
        if (insert(&text, &reference, err) < 0)
            return NULL;
        written = reference.rest;
    }
    return buffer_take(&text);
}
