#include "common/model/labels.h"

#include <ctype.h>
#include <string.h>

#include "common/base/text.h"
#include "common/kube/dns_name.h"
#include "common/kube/object.h"
#include "common/model/key_reference.h"
#include "common/model/names.h"

#define MISSING "?"

static bool is_value_character(char character)
{
    return isalnum((unsigned char)character) || strchr("-_.", character);
}

static bool is_label_value(const char *text)
{
    size_t length = strlen(text);

    for (size_t i = 0; i < length; i++) {
        bool is_at_end = i == 0 || i + 1 == length;

        if (is_at_end ? !isalnum((unsigned char)text[i]) : !is_value_character(text[i]))
            return false;
    }
    return length <= MAX_DNS_LABEL;
}

static bool is_label_key(const char *key)
{
    const char *slash = strchr(key, '/');
    const char *name = slash ? slash + 1 : key;
    cleanup_free char *prefix = slash ? xstrndup(key, (size_t)(slash - key)) : NULL;

    return name[0] != '\0' && is_label_value(name) && (!prefix || is_dns_subdomain(prefix));
}

/* The Configuration's CRD and the agents' policy have the same list. */
static bool is_reserved(const char *key)
{
    return text_equal(key, LABEL_APP) || text_equal(key, LABEL_CONTROLLER) ||
           text_starts_with(key, RESOURCE_PREFIX) || text_starts_with(key, "vigla/") ||
           text_starts_with(key, LABEL_MEMBER_PREFIX);
}

int label_check(const char *key, const char *value, struct error *err)
{
    if (!is_label_key(key))
        return error_set(err, "\"%s\" is not a label's key; try zone or example.com/zone", key);
    if (is_reserved(key))
        return error_set(err, "the label %s is Vigla's own; choose another key", key);
    if (!is_label_value(value))
        return error_set(err,
                         "the label %s is \"%s\"; expected at most 63 letters, digits and -_. that "
                         "begin and end with a letter or digit",
                         key, value);
    return 0;
}

bool label_depends_on_device(const char *written)
{
    return strstr(written, "$(") != NULL;
}

/* "00:1a:2b" becomes "00-1a-2b", and "/dev/video0" becomes "dev-video0". */
static char *made_fit(const char *text)
{
    cleanup_buffer struct buffer value = { 0 };

    for (; *text; text++) {
        if (isalnum((unsigned char)*text) || (value.length > 0 && is_value_character(*text)))
            buffer_add_bytes(&value, text, 1);
        else if (value.length > 0 && value.data[value.length - 1] != '-')
            buffer_add(&value, "-");
    }
    while (value.length > 0 && !isalnum((unsigned char)value.data[value.length - 1]))
        value.data[--value.length] = '\0';
    return name_as_label_value(buffer_text(&value));
}

int labels_expand(const struct strmap *written, const struct strmap *properties, struct strmap *ret,
                  struct error *err)
{
    int result = 0;

    for (size_t i = 0; i < written->count; i++) {
        const struct strmap_entry *label = &written->entries[i];
        cleanup_free char *expanded =
            key_references_expand(label->value, properties, insert_as_it_is, err);
        cleanup_free char *value = expanded ? made_fit(expanded) : NULL;

        if (value && label_check(label->key, value, err) == 0)
            strmap_set(ret, label->key, value);
        else
            result = error_wrap(err, "label %s is left out", label->key);
    }
    return result;
}

void labels_read_chosen(const struct json *object, struct strmap *ret)
{
    const struct json *metadata = json_get(object, "metadata");
    const char *listed = json_text_at(metadata, "annotations", ANNOTATION_LABEL_KEYS);
    cleanup_strlist struct strlist keys = { 0 };

    if (!text_is_empty(listed))
        strlist_split(&keys, listed, ',');
    for (size_t i = 0; i < keys.count; i++) {
        const char *value = json_text_at(metadata, "labels", keys.items[i]);

        if (!is_reserved(keys.items[i]))
            strmap_set(ret, keys.items[i], value ? value : MISSING);
    }
}

bool label_is_missing(const char *value)
{
    return !value || text_equal(value, MISSING);
}

char *labels_list_keys(const struct strmap *labels)
{
    struct buffer keys = { 0 };

    for (size_t i = 0; i < labels->count; i++) {
        buffer_separate(&keys, ",");
        buffer_add(&keys, labels->entries[i].key);
    }
    return keys.data;
}

static void set_null(struct json *patch, const char *map, const char *key)
{
    struct json *metadata = json_ensure(patch, "metadata", JSON_OBJECT);

    json_set(json_ensure(metadata, map, JSON_OBJECT), key, json_new(JSON_NULL));
}

void manifest_set_chosen_labels(struct json *manifest, const struct strmap *stored,
                                const struct strmap *wanted)
{
    cleanup_free char *keys = labels_list_keys(wanted);

    for (size_t i = 0; stored && i < stored->count; i++)
        set_null(manifest, "labels", stored->entries[i].key);
    if (stored && !keys)
        set_null(manifest, "annotations", ANNOTATION_LABEL_KEYS);

    for (size_t i = 0; i < wanted->count; i++)
        manifest_set_label(manifest, wanted->entries[i].key, wanted->entries[i].value);
    manifest_set_annotation(manifest, ANNOTATION_LABEL_KEYS, keys);
}
