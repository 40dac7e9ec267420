#include "agent/discovery/details.h"

#include <inttypes.h>
#include <string.h>

#include "common/base/buffer.h"
#include "common/base/text.h"

#define MAX_KEYS_NAMED 10
#define MAX_KEY_BYTES 60

struct json *details_parse(const char *text, struct error *err)
{
    cleanup_json struct json *details = yaml_parse(text, strlen(text), err);

    if (!details)
        return NULL;

    if (json_is_absent(details))
        details->type = JSON_OBJECT;
    if (!json_is(details, JSON_OBJECT)) {
        yaml_error(err, details, "expected a map of settings, not %s", json_describe(details));
        return NULL;
    }
    return STEAL(details);
}

/* The keys of map that are not in known, quoted; the caller owns the result. */
static char *other_keys(const struct json *map, const char *const *known, size_t *ret_count)
{
    struct buffer names = { 0 };

    *ret_count = 0;
    JSON_FOREACH(member, map) {
        const char *const *match = known;
        while (*match && !text_equal(*match, member->key))
            match++;
        if (*match || ++*ret_count > MAX_KEYS_NAMED)
            continue;

        cleanup_free char *key = text_printable(member->key, MAX_KEY_BYTES);
        buffer_separate(&names, ", ");
        buffer_printf(&names, "\"%s\"", key);
    }
    if (*ret_count > MAX_KEYS_NAMED)
        buffer_printf(&names, " and %zu more", *ret_count - MAX_KEYS_NAMED);
    return buffer_take(&names);
}

int details_list(const struct json *map, const char *key, const char *of, const struct json **ret,
                 struct error *err)
{
    const struct json *list = json_get(map, key);

    if (!list) {
        size_t count = 0;
        cleanup_free char *found = other_keys(map, (const char *const[]){ NULL }, &count);

        return yaml_error(err, map, "the key %s is missing; expected it with a list of %s%s%s", key,
                          of, count > 0 ? ", but found only " : "", found);
    }

    /* Akri reads a key with nothing after it as an empty list, and its Helm chart writes such. */
    if (!json_is(list, JSON_ARRAY) && !json_is_absent(list))
        return yaml_error(err, list, "%s is %s; expected a list of %s", key, json_describe(list),
                          of);

    *ret = list;
    return 0;
}

int details_text_list(const struct json *map, const char *key, const struct json **ret,
                      struct error *err)
{
    if (details_list(map, key, "strings", ret, err) < 0)
        return -1;

    JSON_FOREACH(item, *ret) {
        if (!json_text(item))
            return yaml_error(err, item, "an item of %s is %s; expected a string%s", key,
                              json_describe(item),
                              json_is(item, JSON_OBJECT) ? " (quote it if it holds \": \")" : "");
    }
    return 0;
}

int details_map(const struct json *map, const char *key, const struct json **value,
                struct error *err)
{
    const struct json *given = json_get(map, key);

    if (json_is_absent(given))
        return 0;
    if (!json_is(given, JSON_OBJECT))
        return yaml_error(err, given, "%s is %s; expected a map", key, json_describe(given));

    *value = given;
    return 0;
}

int details_text_map(const struct json *map, const char *key, struct strmap *value,
                     struct error *err)
{
    const struct json *given = NULL;

    if (details_map(map, key, &given, err) < 0)
        return -1;

    JSON_FOREACH(member, given) {
        if (!json_text(member))
            return yaml_error(err, member, "%s.%s is %s; expected a string", key, member->key,
                              json_describe(member));
    }
    json_to_strmap(given, value);
    return 0;
}

int details_number(const struct json *map, const char *key, int64_t maximum, int64_t *value,
                   struct error *err)
{
    const struct json *given = json_get(map, key);
    int64_t number = json_int(given, 0);

    if (json_is_absent(given))
        return 0;
    if (number < 1 || number > maximum)
        return yaml_error(err, given, "%s is %s; expected a whole number from 1 to %" PRId64, key,
                          text_or(json_text(given), json_describe(given)), maximum);

    *value = number;
    return 0;
}

int details_boolean(const struct json *map, const char *key, bool *value, struct error *err)
{
    const struct json *given = json_get(map, key);
    const char *text = json_text(given);

    if (json_is_absent(given))
        return 0;
    if (!json_is(given, JSON_BOOLEAN) && !text_equal(text, "true") && !text_equal(text, "false"))
        return yaml_error(err, given, "%s is %s; expected true or false", key,
                          json_describe(given));

    *value = json_is_true(given);
    return 0;
}

int details_text(const struct json *map, const char *key, const char **value, struct error *err)
{
    const struct json *given = json_get(map, key);

    if (json_is_absent(given))
        return 0;
    if (!json_text(given))
        return yaml_error(err, given, "%s is %s; expected a string", key, json_describe(given));

    *value = json_text(given);
    return 0;
}

void details_note_unknown_keys(const struct json *map, const char *const *known,
                               struct strlist *notes)
{
    size_t count = 0;
    cleanup_free char *names = other_keys(map, known, &count);

    if (count == 0)
        return;

    cleanup_free char *note =
        xasprintf("the unknown %s %s in discoveryDetails %s ignored", count == 1 ? "key" : "keys",
                  names, count == 1 ? "is" : "are");
    strlist_add_once(notes, note);
}
