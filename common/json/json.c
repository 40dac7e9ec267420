#include "common/json/json.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/base/clock.h"
#include "common/base/text.h"

struct json *json_new(enum json_type type)
{
    struct json *value = NEW(struct json);

    value->type = type;
    return value;
}

struct json *json_new_scalar(enum json_type type, const char *bytes, size_t length)
{
    struct json *value = json_new(type);

    value->text = text_from_bytes(bytes, length);
    return value;
}

struct json *json_new_string(const char *text)
{
    return json_new_scalar(JSON_STRING, text, strlen(text));
}

struct json *json_new_int(int64_t number)
{
    struct json *value = json_new(JSON_NUMBER);

    value->text = xasprintf("%" PRId64, number);
    return value;
}

struct json *json_new_boolean(bool truth)
{
    struct json *value = json_new(JSON_BOOLEAN);

    value->text = xstrdup(truth ? "true" : "false");
    return value;
}

struct json *json_from_strlist(const struct strlist *list)
{
    struct json *array = json_new(JSON_ARRAY);

    for (size_t i = 0; i < list->count; i++)
        json_append(array, json_new_string(list->items[i]));
    return array;
}

struct json *json_from_strmap(const struct strmap *map)
{
    struct json *object = json_new(JSON_OBJECT);

    for (size_t i = 0; i < map->count; i++)
        json_add_member(object, map->entries[i].key, json_new_string(map->entries[i].value));
    return object;
}

struct json *json_copy(const struct json *value)
{
    if (!value)
        return NULL;

    struct json *copy = json_new(value->type);
    copy->text = xstrdup_or_null(value->text);
    copy->line = value->line;
    copy->column = value->column;
    JSON_FOREACH(child, value)
        json_append(copy, json_copy(child))->key = xstrdup_or_null(child->key);
    return copy;
}

void json_free(struct json *value)
{
    if (!value)
        return;

    while (value->first) {
        struct json *child = value->first;

        value->first = child->next;
        json_free(child);
    }
    free(value->key);
    free(value->text);
    free(value);
}

void json_free_indirect(struct json **value)
{
    json_free(*value);
}

/* With malloc's header, and its smallest block. */
static size_t allocated_size(size_t size)
{
    return size < 16 ? 32 : size + 16;
}

size_t json_footprint(size_t key_length, size_t text_length)
{
    size_t key_size = key_length > 0 ? allocated_size(key_length) : 0;

    return sizeof(struct json) + sizeof(size_t) + key_size + allocated_size(text_length);
}

bool json_is(const struct json *value, enum json_type type)
{
    return value && value->type == type;
}

bool json_is_absent(const struct json *value)
{
    return !value || value->type == JSON_NULL;
}

const char *json_describe(const struct json *value)
{
    static const char *const descriptions[] = {
        [JSON_NULL] = "nothing",    [JSON_BOOLEAN] = "a boolean", [JSON_NUMBER] = "a number",
        [JSON_STRING] = "a string", [JSON_ARRAY] = "a list",      [JSON_OBJECT] = "a map",
    };

    return descriptions[value ? value->type : JSON_NULL];
}

struct json *json_first(const struct json *parent)
{
    return parent ? parent->first : NULL;
}

size_t json_count(const struct json *parent)
{
    size_t count = 0;

    JSON_FOREACH(child, parent)
        count++;
    return count;
}

struct json *json_get(const struct json *object, const char *key)
{
    JSON_FOREACH(member, object) {
        if (text_equal(member->key, key))
            return member;
    }
    return NULL;
}

struct json *json_follow(const struct json *value, const char *const *keys)
{
    struct json *found = json_get(value, keys[0]);

    for (size_t i = 1; keys[i]; i++)
        found = json_get(found, keys[i]);
    return found;
}

struct json *json_find(const struct json *list, const char *key, const char *text)
{
    JSON_FOREACH(item, list) {
        if (text_equal(json_text_at(item, key), text))
            return item;
    }
    return NULL;
}

const char *json_text(const struct json *value)
{
    return json_is_absent(value) ? NULL : value->text;
}

int64_t json_int(const struct json *value, int64_t fallback)
{
    int64_t number = 0;

    return text_to_int(json_text(value), &number) ? number : fallback;
}

bool json_is_true(const struct json *value)
{
    const char *text = json_text(value);

    return text && strcasecmp(text, "true") == 0;
}

void json_to_strlist(const struct json *array, struct strlist *ret)
{
    JSON_FOREACH(item, array) {
        if (json_text(item))
            strlist_add(ret, item->text);
    }
}

void json_to_strmap(const struct json *object, struct strmap *ret)
{
    JSON_FOREACH(member, object) {
        if (member->key && json_text(member))
            strmap_set(ret, member->key, member->text);
    }
}

struct json *json_append(struct json *array, struct json *value)
{
    if (array->last)
        array->last->next = value;
    else
        array->first = value;
    array->last = value;
    return value;
}

struct json *json_add_member(struct json *object, const char *key, struct json *value)
{
    value->key = text_from_bytes(key, strlen(key));
    return json_append(object, value);
}

struct json *json_set(struct json *object, const char *key, struct json *value)
{
    json_remove(object, key);
    return json_add_member(object, key, value);
}

void json_set_string(struct json *object, const char *key, const char *text)
{
    if (text)
        json_set(object, key, json_new_string(text));
}

void json_set_int(struct json *object, const char *key, int64_t number)
{
    json_set(object, key, json_new_int(number));
}

void json_set_boolean(struct json *object, const char *key, bool truth)
{
    json_set(object, key, json_new_boolean(truth));
}

void json_set_time(struct json *object, const char *key, int64_t wall_ms)
{
    cleanup_free char *text = timestamp_format(wall_ms);

    json_set_string(object, key, text);
}

void json_remove(struct json *object, const char *key)
{
    struct json *previous = NULL;

    JSON_FOREACH(member, object) {
        if (!text_equal(member->key, key)) {
            previous = member;
            continue;
        }

        if (previous)
            previous->next = member->next;
        else
            object->first = member->next;
        if (object->last == member)
            object->last = previous;
        json_free(member);
        return;
    }
}

struct json *json_take_first(struct json *parent)
{
    struct json *first = parent->first;

    if (!first)
        return NULL;

    parent->first = STEAL(first->next);
    if (!parent->first)
        parent->last = NULL;
    return first;
}

struct json *json_ensure(struct json *object, const char *key, enum json_type type)
{
    if (!json_is(object, JSON_OBJECT))
        return NULL;

    struct json *member = json_get(object, key);
    if (json_is_absent(member))
        return json_set(object, key, json_new(type));
    return member->type == type ? member : NULL;
}
