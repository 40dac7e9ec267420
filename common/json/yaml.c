#include "common/json/yaml.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>
#include <yaml.h>

#include "common/base/table.h"
#include "common/base/text.h"
#include "common/json/reader.h"

/* Aliases multiply: a few lines can stand for gigabytes. */
#define MAX_EXPANDED_BYTES ((size_t)32 << 20)

#define cleanup_event CLEANUP(yaml_event_delete)

struct loader {
    yaml_parser_t parser;
    struct table anchors; /* owns its values */
    size_t expanded_bytes;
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

static int next_event(struct loader *loader, yaml_event_t *ret, struct error *err)
{
    const yaml_parser_t *parser = &loader->parser;

    if (yaml_parser_parse(&loader->parser, ret))
        return 0;

    if (parser->error == YAML_READER_ERROR)
        return error_set(err, "byte %zu: %s", parser->problem_offset + 1, parser->problem);

    cleanup_free char *message =
        xasprintf("%s%s%s", text_or(parser->problem, "not valid YAML"), parser->context ? " " : "",
                  text_or(parser->context, ""));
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

/* Counts a copy of value, placed at this depth, against the limits. */
static int charge_for_copy(struct loader *loader, const struct json *value, size_t depth,
                           struct error *err)
{
    loader->expanded_bytes += sizeof *value;
    loader->expanded_bytes += strlen(text_or(value->text, "")) + strlen(text_or(value->key, ""));

    if (loader->expanded_bytes > MAX_EXPANDED_BYTES)
        return yaml_error(err, value, "aliases expand past the limit of 32 MiB");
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

static int load_items(struct loader *loader, struct json *list, size_t depth, struct error *err)
{
    for (;;) {
        cleanup_event yaml_event_t event = { 0 };

        if (next_event(loader, &event, err) < 0)
            return -1;
        if (event.type == YAML_SEQUENCE_END_EVENT || event.type == YAML_MAPPING_END_EVENT)
            return 0;

        struct json *item = load_value(loader, &event, depth + 1, err);
        if (!item)
            return -1;
        json_append(list, item);
    }
}

/* `<<: *defaults` adds the members that the map lacks; of several sources the first wins. */
static int merge_into(struct json *map, struct table *keys, const struct json *source,
                      struct error *err)
{
    if (!json_is(source, JSON_OBJECT) && !json_is(source, JSON_ARRAY))
        return yaml_error(err, source, "<< takes a map or a list of maps");

    JSON_FOREACH(child, source) {
        if (source->type == JSON_ARRAY) {
            if (merge_into(map, keys, child, err) < 0)
                return -1;
        } else if (!table_put(keys, child->key, map)) {
            json_add_member(map, child->key, json_copy(child));
        }
    }
    return 0;
}

static struct json *take_first(struct json *list)
{
    struct json *first = list->first;

    list->first = STEAL(first->next);
    if (!list->first)
        list->last = NULL;
    return first;
}

/* Moves the alternating keys and values of `flat` into map. */
static int pair_up(struct json *map, struct json *flat, struct table *keys, struct error *err)
{
    cleanup_json struct json *merges = json_new(JSON_ARRAY);

    while (flat->first && flat->first->next) {
        cleanup_json struct json *key = take_first(flat);
        cleanup_json struct json *value = take_first(flat);

        if (!key->text)
            return yaml_error(err, key, "a key must be text, not %s", json_describe(key));

        if (text_equal(key->text, "<<"))
            json_append(merges, STEAL(value));
        else if (table_put(keys, key->text, map))
            return yaml_error(err, key, "the key \"%s\" is given twice", key->text);
        else
            json_add_member(map, key->text, STEAL(value));
    }
    return merge_into(map, keys, merges, err);
}

static int load_members(struct loader *loader, struct json *map, size_t depth, struct error *err)
{
    cleanup_json struct json *flat = json_new(JSON_ARRAY);
    struct table keys = { 0 };

    if (load_items(loader, flat, depth, err) < 0)
        return -1;

    int result = pair_up(map, flat, &keys, err);
    table_done(&keys, NULL);
    return result;
}

static struct json *load_value(struct loader *loader, const yaml_event_t *event, size_t depth,
                               struct error *err)
{
    cleanup_json struct json *value = NULL;
    const yaml_char_t *anchor = NULL;
    int result = 0;

    if (event->type == YAML_ALIAS_EVENT)
        return load_alias(loader, event, depth, err);

    if (event->type == YAML_SCALAR_EVENT) {
        anchor = event->data.scalar.anchor;
        value = json_new_scalar(scalar_type(event), (const char *)event->data.scalar.value,
                                event->data.scalar.length);
    } else if (depth >= JSON_MAX_DEPTH) {
        result = fail_at(event->start_mark, "nested deeper than the limit of 100 levels", err);
    } else if (event->type == YAML_SEQUENCE_START_EVENT) {
        anchor = event->data.sequence_start.anchor;
        value = json_new(JSON_ARRAY);
        result = load_items(loader, value, depth, err);
    } else {
        anchor = event->data.mapping_start.anchor;
        value = json_new(JSON_OBJECT);
        result = load_members(loader, value, depth, err);
    }
    if (result < 0)
        return NULL;

    value->line = (uint32_t)event->start_mark.line + 1;
    value->column = (uint32_t)event->start_mark.column + 1;
    if (anchor) {
        if (charge_for_copy(loader, value, depth, err) < 0)
            return NULL;
        json_free(table_put(&loader->anchors, (const char *)anchor, json_copy(value)));
    }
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

/* libyaml refuses some JSON, such as an emoji written as a pair of escapes. */
static struct json *parse_as_json(const char *bytes, size_t length)
{
    cleanup_free char *text = text_from_bytes(bytes, length);
    cleanup_error struct error not_json = { 0 };

    struct json *document = json_parse(text_without_byte_order_mark(text), &not_json);
    if (!document)
        return NULL;

    struct json *documents = json_new(JSON_ARRAY);
    json_append(documents, document);
    return documents;
}

struct json *yaml_parse_all(const char *bytes, size_t length, struct error *err)
{
    struct loader loader = { 0 };

    if (!yaml_parser_initialize(&loader.parser))
        must_exist(NULL);
    yaml_parser_set_input_string(&loader.parser, (const unsigned char *)bytes, length);

    struct json *documents = load_documents(&loader, err);
    if (!documents && loader.parser.error == YAML_SCANNER_ERROR)
        documents = parse_as_json(bytes, length);
    if (documents)
        error_done(err);

    table_done(&loader.anchors, free_anchored);
    yaml_parser_delete(&loader.parser);
    return documents;
}

struct json *yaml_parse(const char *bytes, size_t length, struct error *err)
{
    cleanup_json struct json *documents = yaml_parse_all(bytes, length, err);

    if (!documents)
        return NULL;
    if (documents->first && documents->first->next) {
        yaml_error(err, documents->first->next, "a second document begins; only one is allowed");
        return NULL;
    }
    if (documents->first)
        return take_first(documents);

    struct json *nothing = json_new(JSON_NULL);
    nothing->line = 1;
    nothing->column = 1;
    return nothing;
}
