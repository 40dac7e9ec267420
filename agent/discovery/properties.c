#include "agent/discovery/properties.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/base/text.h"

/* Any stretch of a Secret this long is hidden, since a quote of it may be cut or reflowed. Shorter
 * values would match ordinary words, and their gaps would give them away. */
#define TELLING_BYTES 6
#define SHORTEST_REDACTED_BYTES 4

void properties_done(struct properties *properties)
{
    for (size_t i = 0; i < properties->count; i++) {
        free(properties->items[i].name);
        buffer_done(&properties->items[i].value);
    }
    free(properties->items);
    *properties = (struct properties){ 0 };
}

static struct property *find(const struct properties *properties, const char *name)
{
    for (size_t i = 0; i < properties->count; i++) {
        if (text_equal(properties->items[i].name, name))
            return &properties->items[i];
    }
    return NULL;
}

void properties_set(struct properties *properties, const char *name, const struct buffer *value,
                    bool is_secret)
{
    struct property *property = find(properties, name);

    if (!property) {
        property = ARRAY_APPEND(properties->items, properties->count);
        property->name = xstrdup(name);
    }

    buffer_done(&property->value);
    property->has_value = value != NULL;
    property->is_secret = is_secret;
    if (value)
        buffer_add_bytes(&property->value, buffer_text(value), value->length);
}

void properties_copy(const struct properties *properties, struct properties *ret)
{
    properties_done(ret);
    for (size_t i = 0; i < properties->count; i++) {
        const struct property *property = &properties->items[i];

        properties_set(ret, property->name, property->has_value ? &property->value : NULL,
                       property->is_secret);
    }
}

bool properties_equal(const struct properties *a, const struct properties *b)
{
    for (size_t i = 0; i < a->count; i++) {
        const struct property *left = &a->items[i];
        const struct property *right = find(b, left->name);

        if (!right || left->has_value != right->has_value ||
            left->value.length != right->value.length ||
            memcmp(buffer_text(&left->value), buffer_text(&right->value), left->value.length) != 0)
            return false;
    }
    return a->count == b->count;
}

const char *properties_text(const struct properties *properties, const char *name)
{
    const struct property *property = find(properties, name);

    return property && property->has_value ? buffer_text(&property->value) : NULL;
}

char *properties_line(const struct properties *properties, const char *name)
{
    const char *text = properties_text(properties, name);

    if (!text)
        return NULL;

    text = text_without_byte_order_mark(text);
    return xstrndup(text, strcspn(text, "\r\n"));
}

static void mark_secret(const struct property *property, const char *text, bool *is_hidden)
{
    cleanup_free char *secret = text_trimmed(buffer_text(&property->value));
    size_t length = strlen(secret);
    size_t stretch = MIN(length, TELLING_BYTES);

    if (!property->is_secret || length < SHORTEST_REDACTED_BYTES)
        return;

    for (size_t at = 0; at + stretch <= strlen(text); at++) {
        if (memmem(secret, length, text + at, stretch))
            memset(is_hidden + at, true, stretch);
    }
}

static void hide_secret(const char *secret, char **text)
{
    struct buffer hidden = { 0 };
    const char *rest = *text;

    for (const char *at = strstr(rest, secret); at; at = strstr(rest, secret)) {
        buffer_add_bytes(&hidden, rest, (size_t)(at - rest));
        buffer_add(&hidden, "[secret]");
        rest = at + strlen(secret);
    }
    buffer_add(&hidden, rest);
    free(*text);
    *text = buffer_take(&hidden);
}

void properties_hide(const struct properties *properties, char **text)
{
    for (size_t i = 0; *text && i < properties->count; i++) {
        cleanup_free char *secret = text_trimmed(buffer_text(&properties->items[i].value));

        if (properties->items[i].is_secret && strlen(secret) >= SHORTEST_REDACTED_BYTES)
            hide_secret(secret, text);
    }
}

char *properties_redact(const struct properties *properties, const char *text)
{
    cleanup_free bool *is_hidden = xcalloc(strlen(text), sizeof(bool));
    struct buffer redacted = { 0 };

    for (size_t i = 0; i < properties->count; i++)
        mark_secret(&properties->items[i], text, is_hidden);

    for (size_t at = 0; text[at] != '\0'; at++) {
        if (!is_hidden[at])
            buffer_add_bytes(&redacted, text + at, 1);
        else if (at == 0 || !is_hidden[at - 1])
            buffer_add(&redacted, "[secret]");
    }
    return buffer_take(&redacted);
}
