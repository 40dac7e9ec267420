#include "agent/inventory/probe_logins.h"

#include <stdlib.h>

#include "common/base/digest.h"
#include "common/base/text.h"

#define FINGERPRINT_BYTES 8

void probe_logins_done(struct probe_logins *logins)
{
    for (size_t i = 0; i < logins->count; i++) {
        free(logins->items[i].probe);
        free(logins->items[i].problem);
        properties_done(&logins->items[i].values);
    }
    free(logins->items);
    *logins = (struct probe_logins){ 0 };
}

const struct probe_login *probe_logins_find(const struct probe_logins *logins, const char *probe)
{
    for (size_t i = 0; i < logins->count; i++) {
        if (text_equal(logins->items[i].probe, probe))
            return &logins->items[i];
    }
    return NULL;
}

char *probe_login_fingerprint(const struct probe_login *login)
{
    cleanup_buffer struct buffer all = { 0 };

    if (!login)
        return xstrdup("");

    buffer_add(&all, text_or(login->problem, ""));
    for (size_t i = 0; i < login->values.count; i++) {
        const struct buffer *value = &login->values.items[i].value;

        buffer_printf(&all, " %zu %s", value->length, buffer_text(value));
    }
    return digest_hex(buffer_text(&all), all.length, FINGERPRINT_BYTES);
}

bool probe_logins_equal(const struct probe_logins *a, const struct probe_logins *b)
{
    for (size_t i = 0; i < a->count; i++) {
        const struct probe_login *left = &a->items[i];
        const struct probe_login *right = probe_logins_find(b, left->probe);

        if (!right || !text_equal(left->problem, right->problem) ||
            !properties_equal(&left->values, &right->values))
            return false;
    }
    return a->count == b->count;
}
