/* A JSON value. Strings are always valid UTF-8 without NUL; numbers keep their text.
 *
 * Readers accept NULL and values of the wrong type, and answer "absent", so a path into an
 * untrusted object needs no checks on the way. Writers take ownership of the value they add. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/base/memory.h"
#include "common/base/strlist.h"
#include "common/base/strmap.h"

#define JSON_MAX_DEPTH 100

/* What one input may grow to as it is read. Two bytes of it can become a hundred. */
#define JSON_MAX_MEMORY ((size_t)12 << 20)
#define JSON_TOO_MUCH "it takes more than the limit of 12 MiB to read (about 100,000 values)"

enum json_type {
    JSON_NULL,
    JSON_BOOLEAN,
    JSON_NUMBER,
    JSON_STRING,
    JSON_ARRAY,
    JSON_OBJECT,
};

struct json {
    enum json_type type;
    char *key;          /* its name in the parent object */
    char *text;         /* a scalar as it was written */
    struct json *first; /* children, in order */
    struct json *last;
    struct json *next; /* the following sibling */
    uint32_t line;     /* from 1, in a value read from YAML; otherwise 0 */
    uint32_t column;
};

#define cleanup_json CLEANUP(json_free_indirect)

/* Visits the children of an array or object. */
#define JSON_FOREACH(child, parent) \
    for (struct json *child = json_first(parent); child; child = child->next)

/* Follows keys: json_at(pod, "status", "phase"). */
#define json_at(value, ...) json_follow((value), (const char *const[]){ __VA_ARGS__, NULL })
#define json_text_at(value, ...) json_text(json_at((value), __VA_ARGS__))

struct json *json_new(enum json_type type);
struct json *json_new_scalar(enum json_type type, const char *bytes, size_t length);
struct json *json_new_string(const char *text);
struct json *json_new_int(int64_t number);
struct json *json_new_boolean(bool truth);
struct json *json_from_strlist(const struct strlist *list);
struct json *json_from_strmap(const struct strmap *map);
struct json *json_copy(const struct json *value);
void json_free(struct json *value);
void json_free_indirect(struct json **value);

/* The memory that one value takes, without its children. */
size_t json_footprint(size_t key_length, size_t text_length);

bool json_is(const struct json *value, enum json_type type);

/* True for a missing value and for null. */
bool json_is_absent(const struct json *value);

/* "a string", "a list" and so on, for messages. */
const char *json_describe(const struct json *value);

struct json *json_first(const struct json *parent);
size_t json_count(const struct json *parent);
struct json *json_get(const struct json *object, const char *key);
struct json *json_follow(const struct json *value, const char *const *keys);

/* The object in a list whose member `key` is the string `text`. */
struct json *json_find(const struct json *list, const char *key, const char *text);

/* A string, or a number or boolean as it was written, so that 502 may stand for "502". */
const char *json_text(const struct json *value);
int64_t json_int(const struct json *value, int64_t fallback);
bool json_is_true(const struct json *value);

/* Both add the scalar children to *ret. */
void json_to_strlist(const struct json *array, struct strlist *ret);
void json_to_strmap(const struct json *object, struct strmap *ret);

/* These return the value that they were given. json_set replaces a member of that name;
 * json_add_member does not look for one. */
struct json *json_append(struct json *array, struct json *value);
struct json *json_add_member(struct json *object, const char *key, struct json *value);
struct json *json_set(struct json *object, const char *key, struct json *value);

/* Does nothing when text is NULL. */
void json_set_string(struct json *object, const char *key, const char *text);
void json_set_int(struct json *object, const char *key, int64_t number);
void json_set_boolean(struct json *object, const char *key, bool truth);
/* In RFC 3339, with whole seconds. */
void json_set_time(struct json *object, const char *key, int64_t wall_ms);
void json_remove(struct json *object, const char *key);

/* Detaches the first child, which the caller then owns. NULL if there is none. */
struct json *json_take_first(struct json *parent);

/* The member `key`, made empty first if it is absent. NULL if object is not an object, or the
 * member has another type. */
struct json *json_ensure(struct json *object, const char *key, enum json_type type);
