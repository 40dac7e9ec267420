#include "agent/discovery/properties.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/base/digest.h"
#include "common/base/text.h"

/* Any stretch of a Secret this long is hidden, since a quote of it may be cut or reflowed. Shorter
 * values would match ordinary words, and their gaps would give them away. */
#define TELLING_BYTES 6
#define SHORTEST_REDACTED_BYTES 4

const struct resource secret_resource = { "v1", "Secret", "secrets" };
const struct resource config_map_resource = { "v1", "ConfigMap", "configmaps" };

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

/* Of two with one name, the later wins. value may be NULL. */
static void set(struct properties *properties, const char *name, const struct buffer *value,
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

/* Returns 1 if the object has the key, 0 if not, and -1 on failure. */
static int read_key(const struct json *object, bool is_secret, const char *key, struct buffer *ret,
                    struct error *err)
{
    /* stringData is in a Secret only as people write it, never as the API server returns it. */
    const char *plain = json_text_at(object, is_secret ? "stringData" : "data", key);
    const char *encoded = json_text_at(object, is_secret ? "data" : "binaryData", key);

    if (plain)
        buffer_add(ret, plain);
    else if (encoded && base64_decode_bytes(encoded, ret, err) < 0)
        return error_wrap(err, "key %s", key);
    return plain || encoded ? 1 : 0;
}

struct resolver {
    const char *own_namespace;
    const struct strlist *namespaces;
    reference_lookup *lookup;
    void *context;
};

static int resolve_reference(const struct resolver *resolver, const char *name,
                             const struct json *source, struct properties *properties,
                             struct error *err)
{
    bool is_secret = !json_is_absent(json_get(source, "secretKeyRef"));
    const struct json *selector = json_get(source, is_secret ? "secretKeyRef" : "configMapKeyRef");
    const char *key = json_text_at(selector, "key");
    struct reference reference = {
        .resource = is_secret ? &secret_resource : &config_map_resource,
        .namespace = text_or(json_text_at(selector, "namespace"), resolver->own_namespace),
        .name = json_text_at(selector, "name"),
    };

    if (text_is_empty(reference.name) || text_is_empty(key))
        return error_set(err, "its reference needs a name and a key");

    cleanup_free char *what =
        xasprintf("%s %s/%s", reference.resource->kind, reference.namespace, reference.name);
    if (!text_equal(reference.namespace, resolver->own_namespace) &&
        !strlist_contains(resolver->namespaces, reference.namespace))
        return error_set(
            err, "%s is in another namespace, which the agent's --secret-namespaces does not list",
            what);

    const struct json *object = NULL;
    cleanup_buffer struct buffer value = { 0 };
    if (resolver->lookup(resolver->context, reference, &object, err) < 0)
        return error_wrap(err, "%s cannot be read", what);

    int found = read_key(object, is_secret, key, &value, err);
    if (found < 0)
        return error_wrap(err, "%s", what);
    if (found)
        set(properties, name, &value, is_secret);
    if (found || json_is_true(json_get(selector, "optional")))
        return 0;
    return object ? error_set(err, "%s has no key %s", what, key)
                  : error_set(err, "%s does not exist", what);
}

int properties_resolve(const struct configuration *configuration, const struct strlist *namespaces,
                       reference_lookup *lookup, void *context, struct properties *ret,
                       struct error *err)
{
    struct resolver resolver = { configuration->object.namespace, namespaces, lookup, context };
    cleanup_properties struct properties resolved = { 0 };
    cleanup_error struct error problem = { 0 };
    int result = 0;

    /* It goes on after a failure, so that all references are looked up together. */
    JSON_FOREACH(item, configuration->discovery_properties) {
        const char *name = text_or(json_text_at(item, "name"), "");
        const struct json *source = json_get(item, "valueFrom");
        cleanup_buffer struct buffer value = { 0 };

        buffer_add(&value, text_or(json_text_at(item, "value"), ""));
        if (json_is_absent(source))
            set(&resolved, name, json_text_at(item, "value") ? &value : NULL, false);
        else if (resolve_reference(&resolver, name, source, &resolved, &problem) < 0 && result == 0)
            result = error_set(err, "discovery property %s: %s", name, problem.message);
    }
    if (result < 0)
        return -1;

    properties_copy(&resolved, ret);
    return 0;
}

void properties_copy(const struct properties *properties, struct properties *ret)
{
    properties_done(ret);
    for (size_t i = 0; i < properties->count; i++) {
        const struct property *property = &properties->items[i];

        set(ret, property->name, property->has_value ? &property->value : NULL,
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
