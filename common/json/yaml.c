#include "common/json/yaml.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <yaml.h>

#include "common/base/table.h"
#include "common/base/text.h"
#include "common/json/reader.h"

/* What a table takes for an entry, besides its key. */
#define TABLE_ENTRY_BYTES 96

#define MAX_NOTES 10
#define NO_BREAK_SPACE "\xC2\xA0"

#define cleanup_event CLEANUP(yaml_event_delete)

struct loader {
    yaml_parser_t parser;
    const char *bytes;
    size_t length;
    struct table anchors; /* owns its values */
    size_t memory_bytes;
    struct strlist *repeats; /* notes on repeated keys; NULL refuses them */
};

/* A map while it is filled. */
struct members {
    struct json *map;
    struct table by_key;
    size_t table_bytes;
};

static struct json *load_value(struct loader *loader, const yaml_event_t *event, size_t depth,
                               struct error *err);

struct error *yaml_error_at(struct error *err, const struct json *value, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    cleanup_free char *message = xvasprintf(format, arguments);
    va_end(arguments);

    if (value->line == 0)
        return error_replace(err, "%s", message);
    return error_replace(err, "line %u, column %u: %s", value->line, value->column, message);
}

static int fail_at(yaml_mark_t mark, const char *message, struct error *err)
{
    return error_set(err, "line %zu, column %zu: %s", mark.line + 1, mark.column + 1, message);
}

/* Names what cannot be seen in the text up to the end of the faulty line, counted from 0. */
static const char *invisible_cause(const struct loader *loader, size_t line)
{
    const char *end = loader->bytes + loader->length;
    const char *start = loader->bytes;
    const char *line_break = memchr(start, '\n', loader->length);

    for (size_t i = 0; i < line && line_break; i++) {
        start = line_break + 1;
        line_break = memchr(start, '\n', (size_t)(end - start));
    }
    if (line_break)
        end = line_break;

    while (start < end && *start == ' ')
        start++;
    if (start < end && *start == '\t')
        return "; this line is indented with a tab, and YAML takes only spaces";
    if (memmem(loader->bytes, (size_t)(end - loader->bytes), NO_BREAK_SPACE,
               strlen(NO_BREAK_SPACE)))
        return "; there is a no-break space (U+00A0) in this line or above, which is not a space "
               "to YAML";
    return "";
}

static int next_event(struct loader *loader, yaml_event_t *ret, struct error *err)
{
    const yaml_parser_t *parser = &loader->parser;

    if (yaml_parser_parse(&loader->parser, ret))
        return 0;

    if (parser->error == YAML_READER_ERROR)
        return error_set(err, "byte %zu: %s", parser->problem_offset + 1, parser->problem);

    cleanup_free char *message = xasprintf("%s%s%s%s", text_or(parser->problem, "not valid YAML"),
                                           parser->context ? " " : "", text_or(parser->context, ""),
                                           invisible_cause(loader, parser->problem_mark.line));
    return fail_at(parser->problem_mark, message, err);
}

static const char *skip_digits(const char *text)
{
    return text + strspn(text, "0123456789");
}

/* Only JSON's numbers: 0403 and 0x1f stay strings, as whoever wrote a USB id meant them. */
static bool is_json_number(const char *text)
{
    if (*text == '-')
        text++;
    if (!isdigit((unsigned char)*text))
        return false;

    text = *text == '0' ? text + 1 : skip_digits(text);
    if (text[0] == '.' && isdigit((unsigned char)text[1]))
        text = skip_digits(text + 1);
    return *text == '\0';
}

static enum json_type scalar_type(const yaml_event_t *event)
{
    const char *text = (const char *)event->data.scalar.value;
    const char *tag = (const char *)event->data.scalar.tag;

    if (event->data.scalar.style != YAML_PLAIN_SCALAR_STYLE || text_equal(tag, YAML_STR_TAG))
        return JSON_STRING;
    if (text[0] == '\0' || text_equal(text, "~") || strcasecmp(text, "null") == 0)
        return JSON_NULL;
    if (strcasecmp(text, "true") == 0 || strcasecmp(text, "false") == 0)
        return JSON_BOOLEAN;
    return is_json_number(text) ? JSON_NUMBER : JSON_STRING;
}

static int charge(struct loader *loader, const struct json *place, size_t bytes, struct error *err)
{
    loader->memory_bytes += bytes;
    if (loader->memory_bytes > JSON_MAX_MEMORY)
        return yaml_error(err, place, JSON_TOO_MUCH);
    return 0;
}

static size_t footprint_of(const struct json *value)
{
    return json_footprint(strlen(text_or(value->key, "")), strlen(text_or(value->text, "")));
}

/* Counts a copy of value, placed at this depth, against the limits. Aliases multiply: a few lines
 * can stand for gigabytes. */
static int charge_for_copy(struct loader *loader, const struct json *value, size_t depth,
                           struct error *err)
{
    loader->memory_bytes += footprint_of(value);
    if (loader->memory_bytes > JSON_MAX_MEMORY)
        return yaml_error(err, value, "with its anchors and aliases written out, " JSON_TOO_MUCH);
    if (depth > JSON_MAX_DEPTH)
        return yaml_error(err, value, "nested deeper than the limit of %d levels", JSON_MAX_DEPTH);

    JSON_FOREACH(child, value) {
        if (charge_for_copy(loader, child, depth + 1, err) < 0)
            return -1;
    }
    return 0;
}

static struct json *load_alias(struct loader *loader, const yaml_event_t *event, size_t depth,
                               struct error *err)
{
    const char *name = (const char *)event->data.alias.anchor;
    const struct json *anchored = table_get(&loader->anchors, name);

    if (!anchored) {
        cleanup_free char *message =
            xasprintf("*%s refers to no finished anchor; quote it if it is text", name);
        fail_at(event->start_mark, message, err);
        return NULL;
    }
    return charge_for_copy(loader, anchored, depth, err) < 0 ? NULL : json_copy(anchored);
}

/* Leaves *ret alone at the end of a list or map. */
static int load_child(struct loader *loader, size_t depth, struct json **ret, struct error *err)
{
    cleanup_event yaml_event_t event = { 0 };

    if (next_event(loader, &event, err) < 0)
        return -1;
    if (event.type == YAML_SEQUENCE_END_EVENT || event.type == YAML_MAPPING_END_EVENT)
        return 0;

    *ret = load_value(loader, &event, depth + 1, err);
    return *ret ? 0 : -1;
}

static int load_items(struct loader *loader, struct json *list, size_t depth, struct error *err)
{
    for (;;) {
        struct json *item = NULL;

        if (load_child(loader, depth, &item, err) < 0)
            return -1;
        if (!item)
            return 0;
        json_append(list, item);
    }
}

/* Gives member the content of value, and frees value. */
static void replace_content(struct json *member, struct json *value)
{
    struct json earlier = *member;

    *member = *value;
    member->key = STEAL(earlier.key);
    member->next = STEAL(earlier.next);
    *value = earlier;
    json_free(value);
}

static int note_repeat(struct loader *loader, const struct json *place, const char *key,
                       struct error *err)
{
    cleanup_error struct error note = { 0 };

    if (!loader->repeats)
        return yaml_error(err, place, "the key \"%s\" is given twice", key);

    if (loader->repeats->count < MAX_NOTES) {
        yaml_error(&note, place, "the key \"%s\" is given twice; as with kubectl, the last counts",
                   key);
        strlist_add(loader->repeats, note.message);
    }
    return 0;
}

/* Takes ownership of value, which has no key yet. `place` is where the key was written. */
static int add_member(struct loader *loader, struct members *members, const char *key,
                      const struct json *place, struct json *value, struct error *err)
{
    struct json *earlier = table_get(&members->by_key, key);

    if (earlier) {
        int result = note_repeat(loader, place, key, err);

        replace_content(earlier, value);
        return result;
    }

    size_t entry_bytes = TABLE_ENTRY_BYTES + strlen(key);
    table_put(&members->by_key, key, json_add_member(members->map, key, value));
    members->table_bytes += entry_bytes;
    return charge(loader, place, entry_bytes, err);
}

static void members_done(struct loader *loader, struct members *members)
{
    table_done(&members->by_key, NULL);
    loader->memory_bytes -= members->table_bytes;
}

/* `<<: *defaults` adds the members that the map lacks; of several sources the first wins.
 * They are moved out of source. */
static int merge_into(struct loader *loader, struct members *members, struct json *source,
                      struct error *err)
{
    if (!json_is(source, JSON_OBJECT) && !json_is(source, JSON_ARRAY))
        return yaml_error(err, source, "<< takes a map or a list of maps");

    while (source->first) {
        cleanup_json struct json *child = json_take_first(source);
        cleanup_free char *key = STEAL(child->key);
        int result = 0;

        if (source->type == JSON_ARRAY)
            result = merge_into(loader, members, child, err);
        else if (!table_get(&members->by_key, key))
            result = add_member(loader, members, key, source, STEAL(child), err);
        if (result < 0)
            return -1;
    }
    return 0;
}

static int load_pairs(struct loader *loader, struct members *members, size_t depth,
                      struct error *err)
{
    cleanup_json struct json *merges = json_new(JSON_ARRAY);

    for (;;) {
        cleanup_json struct json *key = NULL;
        struct json *value = NULL;

        if (load_child(loader, depth, &key, err) < 0)
            return -1;
        if (!key)
            return merge_into(loader, members, merges, err);
        if (!key->text)
            return yaml_error(err, key, "a key must be text, not %s", json_describe(key));

        /* Only its text is kept. */
        loader->memory_bytes -= sizeof *key;

        if (load_child(loader, depth, &value, err) < 0)
            return -1;
        if (text_equal(key->text, "<<"))
            json_append(merges, must_exist(value));
        else if (add_member(loader, members, key->text, key, must_exist(value), err) < 0)
            return -1;
    }
}

static int load_members(struct loader *loader, struct json *map, size_t depth, struct error *err)
{
    struct members members = { .map = map };
    int result = load_pairs(loader, &members, depth, err);

    members_done(loader, &members);
    return result;
}

static int keep_anchored(struct loader *loader, const char *anchor, const struct json *value,
                         size_t depth, struct error *err)
{
    if (charge(loader, value, TABLE_ENTRY_BYTES + strlen(anchor), err) < 0 ||
        charge_for_copy(loader, value, depth, err) < 0)
        return -1;

    json_free(table_put(&loader->anchors, anchor, json_copy(value)));
    return 0;
}

static struct json *load_value(struct loader *loader, const yaml_event_t *event, size_t depth,
                               struct error *err)
{
    cleanup_json struct json *value = NULL;
    const yaml_char_t *anchor = NULL;

    if (event->type == YAML_ALIAS_EVENT)
        return load_alias(loader, event, depth, err);

    if (event->type == YAML_SCALAR_EVENT) {
        anchor = event->data.scalar.anchor;
        value = json_new_scalar(scalar_type(event), (const char *)event->data.scalar.value,
                                event->data.scalar.length);
    } else if (depth >= JSON_MAX_DEPTH) {
        fail_at(event->start_mark, "nested deeper than the limit of 100 levels", err);
        return NULL;
    } else if (event->type == YAML_SEQUENCE_START_EVENT) {
        anchor = event->data.sequence_start.anchor;
        value = json_new(JSON_ARRAY);
    } else {
        anchor = event->data.mapping_start.anchor;
        value = json_new(JSON_OBJECT);
    }
    value->line = (uint32_t)event->start_mark.line + 1;
    value->column = (uint32_t)event->start_mark.column + 1;

    if (charge(loader, value, footprint_of(value), err) < 0)
        return NULL;
    if (value->type == JSON_ARRAY && load_items(loader, value, depth, err) < 0)
        return NULL;
    if (value->type == JSON_OBJECT && load_members(loader, value, depth, err) < 0)
        return NULL;
    if (anchor && keep_anchored(loader, (const char *)anchor, value, depth, err) < 0)
        return NULL;
    return STEAL(value);
}

/* Empty documents, as a stray `---` makes, do not count. */
static struct json *load_documents(struct loader *loader, struct error *err)
{
    cleanup_json struct json *documents = json_new(JSON_ARRAY);

    for (;;) {
        cleanup_event yaml_event_t event = { 0 };

        if (next_event(loader, &event, err) < 0)
            return NULL;
        if (event.type == YAML_STREAM_END_EVENT)
            return STEAL(documents);
        if (event.type == YAML_STREAM_START_EVENT || event.type == YAML_DOCUMENT_START_EVENT ||
            event.type == YAML_DOCUMENT_END_EVENT)
            continue;

        cleanup_json struct json *value = load_value(loader, &event, 0, err);
        if (!value)
            return NULL;
        if (!json_is_absent(value))
            json_append(documents, STEAL(value));
    }
}

static void free_anchored(void *value)
{
    json_free(value);
}

/* Treats what the JSON reader has made like what is loaded here: a key is there once. */
static int adopt(struct loader *loader, struct json *value, struct error *err)
{
    JSON_FOREACH(child, value) {
        if (adopt(loader, child, err) < 0)
            return -1;
    }
    if (value->type != JSON_OBJECT)
        return 0;

    cleanup_json struct json *given = json_new(JSON_OBJECT);
    struct members members = { .map = value };
    int result = 0;

    given->first = STEAL(value->first);
    given->last = STEAL(value->last);
    while (given->first && result == 0) {
        struct json *member = json_take_first(given);
        cleanup_free char *key = STEAL(member->key);

        result = add_member(loader, &members, key, given, member, err);
    }
    members_done(loader, &members);
    return result;
}

static size_t footprint_of_all(const struct json *value)
{
    size_t bytes = footprint_of(value);

    JSON_FOREACH(child, value)
        bytes += footprint_of_all(child);
    return bytes;
}

/* libyaml refuses some JSON: an emoji written as a pair of escapes, or one object after another.
 * If this is no JSON either, libyaml's error stands. */
static struct json *load_as_json(struct loader *loader, const char *bytes, size_t length,
                                 struct error *err)
{
    cleanup_free char *text = text_from_bytes(bytes, length);
    cleanup_error struct error problem = { 0 };
    bool is_past_limit = false;

    cleanup_json struct json *documents =
        json_parse_all(text_without_byte_order_mark(text), &is_past_limit, &problem);
    if (is_past_limit)
        error_set(err, "%s", problem.message);
    if (!documents)
        return NULL;

    error_done(err);
    if (loader->repeats)
        strlist_done(loader->repeats);
    loader->memory_bytes = footprint_of_all(documents);
    return adopt(loader, documents, err) < 0 ? NULL : STEAL(documents);
}

static struct json *load(const char *bytes, size_t length, struct strlist *repeats,
                         struct error *err)
{
    struct loader loader = { .bytes = bytes, .length = length, .repeats = repeats };

    if (!yaml_parser_initialize(&loader.parser))
        must_exist(NULL);
    yaml_parser_set_input_string(&loader.parser, (const unsigned char *)bytes, length);

    struct json *documents = load_documents(&loader, err);
    yaml_error_type_t error = loader.parser.error;

    table_done(&loader.anchors, free_anchored);
    yaml_parser_delete(&loader.parser);
    if (error == YAML_SCANNER_ERROR || error == YAML_PARSER_ERROR)
        return load_as_json(&loader, bytes, length, err);
    return documents;
}

static struct json *take_first_document(struct json *documents)
{
    if (documents->first)
        return json_take_first(documents);

    struct json *nothing = json_new(JSON_NULL);
    nothing->line = 1;
    nothing->column = 1;
    return nothing;
}

struct json *yaml_parse(const char *bytes, size_t length, struct error *err)
{
    cleanup_json struct json *documents = load(bytes, length, NULL, err);

    if (!documents)
        return NULL;
    if (documents->first && documents->first->next) {
        yaml_error(err, documents->first->next, "a second document begins; only one is allowed");
        return NULL;
    }
    return take_first_document(documents);
}

struct json *yaml_parse_manifests(const char *bytes, size_t length, struct strlist *notes,
                                  struct error *err)
{
    cleanup_strlist struct strlist repeats = { 0 };
    struct json *documents = load(bytes, length, &repeats, err);

    if (documents)
        strlist_add_all(notes, &repeats);
    return documents;
}

struct json *yaml_parse_kubeconfig(const char *bytes, size_t length, struct error *err)
{
    cleanup_strlist struct strlist repeats = { 0 };
    cleanup_json struct json *documents = load(bytes, length, &repeats, err);

    return documents ? take_first_document(documents) : NULL;
}
