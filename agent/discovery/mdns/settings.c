#include "agent/discovery/mdns/settings.h"

#include <stdlib.h>
#include <string.h>

#include "agent/discovery/details.h"
#include "agent/discovery/mdns/records.h"
#include "common/base/text.h"

#define MAX_TYPES 16
#define MAX_SHOWN_BYTES 100

static bool is_label(const char *label)
{
    size_t length = strlen(label);

    return length > 1 && length <= NS_MAXLABEL &&
           strspn(label, "abcdefghijklmnopqrstuvwxyz0123456789-_") == length;
}

/* _service._tcp, perhaps after a subtype and before .local. NULL if it is neither. */
static char *whole_type(const char *text)
{
    cleanup_free char *lower = text_lower_cased(text);
    cleanup_strlist struct strlist labels = { 0 };

    strlist_split(&labels, lower, '.');
    if (labels.count > 0 && labels.items[labels.count - 1][0] == '\0')
        strlist_remove(&labels, "");
    if (labels.count > 0 && !text_equal(labels.items[labels.count - 1], "local"))
        strlist_add(&labels, "local");

    bool has_subtype = labels.count == 5 && text_equal(labels.items[1], "_sub");
    if (labels.count != 3 && !has_subtype)
        return NULL;

    const char *service = labels.items[labels.count - 3];
    const char *transport = labels.items[labels.count - 2];
    if (!is_label(labels.items[0]) || !is_label(service) || service[0] != '_' ||
        (!text_equal(transport, "_tcp") && !text_equal(transport, "_udp")))
        return NULL;
    return strlist_join(&labels, ".");
}

static int read_types(const struct json *details, struct strlist *types, struct error *err)
{
    const struct json *list = NULL;

    if (details_text_list(details, "serviceTypes", &list, err) < 0)
        return -1;

    JSON_FOREACH(item, list) {
        cleanup_free char *type = whole_type(json_text(item));
        cleanup_free char *shown = text_printable(json_text(item), MAX_SHOWN_BYTES);

        if (!type)
            return yaml_error(
                err, item, "an item of serviceTypes is \"%s\"; expected a type such as _ipp._tcp",
                shown);
        strlist_add_once(types, type);
        if (types->count > MAX_TYPES)
            return yaml_error(err, item, "serviceTypes passes the limit of %d", MAX_TYPES);
    }
    if (types->count == 0)
        return yaml_error(err, list, "serviceTypes is empty; expected a type such as _ipp._tcp");
    return 0;
}

static int read_txt(const struct json *details, struct mdns_settings *settings,
                    struct strlist *notes, struct error *err)
{
    const struct json *map = NULL;

    if (details_map(details, "txt", &map, err) < 0)
        return -1;

    JSON_FOREACH(member, map) {
        struct txt_filter *txt = ARRAY_APPEND(settings->txt, settings->txt_count);

        txt->key = mdns_txt_key(member->key);
        if (json_text(member))
            txt->filter = filter_of_pattern(json_text(member));
        else if (!json_is(member, JSON_OBJECT))
            return yaml_error(err, member,
                              "a value of txt is %s; expected a pattern, or a map with items",
                              json_describe(member));
        else if (filter_read(map, member->key, FILTER_PATTERN, &txt->filter, notes, err) < 0)
            return -1;
    }
    return 0;
}

static int read_omitted(const struct json *details, struct strlist *keys, struct error *err)
{
    const struct json *list = NULL;

    if (json_get(details, "omitTxt") && details_text_list(details, "omitTxt", &list, err) < 0)
        return -1;

    JSON_FOREACH(item, list) {
        cleanup_free char *key = mdns_txt_key(json_text(item));

        strlist_add(keys, key);
    }
    return 0;
}

int mdns_settings_read(const struct json *details, struct mdns_settings *ret, struct strlist *notes,
                       struct error *err)
{
    static const char *const keys[] = { "serviceTypes", "names", "txt", "omitTxt", NULL };

    if (read_types(details, &ret->types, err) < 0 ||
        filter_read(details, "names", FILTER_PATTERN, &ret->names, notes, err) < 0 ||
        read_txt(details, ret, notes, err) < 0 ||
        read_omitted(details, &ret->omitted_keys, err) < 0)
        return -1;

    details_note_unknown_keys(details, keys, notes);
    return 0;
}

void mdns_settings_done(struct mdns_settings *settings)
{
    for (size_t i = 0; i < settings->txt_count; i++) {
        free(settings->txt[i].key);
        filter_done(&settings->txt[i].filter);
    }
    free(settings->txt);
    filter_done(&settings->names);
    strlist_done(&settings->types);
    strlist_done(&settings->omitted_keys);
}

const char *mdns_refusing_txt_key(const struct mdns_settings *settings, const struct strmap *txt)
{
    for (size_t i = 0; i < settings->txt_count; i++) {
        const struct txt_filter *wanted = &settings->txt[i];

        if (filter_lists(&wanted->filter, strmap_get(txt, wanted->key)) != wanted->filter.includes)
            return wanted->key;
    }
    return NULL;
}
