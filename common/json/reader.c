#include "common/json/reader.h"

#include <stdlib.h>
#include <string.h>
#include <yajl/yajl_parse.h>

#include "common/base/buffer.h"
#include "common/base/text.h"

#define MAX_VALUE_BYTES ((size_t)8 << 20)
#define TOO_LARGE "it is larger than the limit of 8 MiB"
#define TOO_DEEP "it is nested deeper than the limit of 100 levels"

/* yajl keeps an unfinished token, and a byte for each open bracket, in memory. */
#define MAX_PENDING_BYTES (2 * MAX_VALUE_BYTES)
#define LONG_TOKEN_BYTES ((size_t)64 << 10)

struct json_reader {
    yajl_handle parser;
    json_receiver *on_value;
    json_receiver *on_item;
    void *context;

    struct json *open[JSON_MAX_DEPTH]; /* containers being filled, outermost first */
    size_t depth;
    size_t skipped_depth; /* open containers inside a value that is being dropped */
    char *key;            /* of the member that comes next */
    size_t value_bytes;
    size_t memory_bytes;
    size_t pending_bytes;
    struct buffer held; /* the next part of a long token */
    const char *excess;
    bool keeps_managed_fields;
    bool values_share_memory_limit;
};

/* Whether a child of the container at this depth is an item to hand over alone. */
static bool holds_items(const struct json_reader *reader, size_t depth)
{
    return reader->on_item && depth == 2 && json_is(reader->open[1], JSON_ARRAY) &&
           text_equal(reader->open[1]->key, "items");
}

static void hand_over_if_whole(struct json_reader *reader, struct json *value)
{
    if (reader->depth > 0 && !holds_items(reader, reader->depth))
        return;

    json_receiver *receive = reader->depth == 0 ? reader->on_value : reader->on_item;
    reader->value_bytes = 0;
    if (!reader->values_share_memory_limit)
        reader->memory_bytes = 0;
    receive(reader->context, value, STEAL(reader->excess));
}

/* Whether the container at this depth, from 1, is the member `key` of its parent. */
static bool is_open(const struct json_reader *reader, size_t depth, const char *key)
{
    return text_equal(reader->open[depth - 1]->key, key);
}

/* Managed fields are large, and are wanted only to tell who has set a finalizer. */
static bool is_detail_of_managed_fields(const struct json_reader *reader)
{
    size_t depth = reader->depth;

    return !reader->keeps_managed_fields && depth > 3 &&
           is_open(reader, depth - 1, "managedFields") && is_open(reader, depth - 2, "metadata") &&
           !text_equal(reader->key, "manager");
}

static bool wants_next(struct json_reader *reader, size_t length, bool is_container)
{
    reader->pending_bytes = 0;
    if (reader->skipped_depth > 0 || is_detail_of_managed_fields(reader))
        return false;

    const char *excess = NULL;
    reader->value_bytes += length;
    reader->memory_bytes += json_footprint(strlen(text_or(reader->key, "")), length);
    if (reader->value_bytes > MAX_VALUE_BYTES)
        excess = TOO_LARGE;
    else if (reader->memory_bytes > JSON_MAX_MEMORY)
        excess = JSON_TOO_MUCH;
    else if (is_container && reader->depth == JSON_MAX_DEPTH)
        excess = TOO_DEEP;

    if (excess && !reader->excess)
        reader->excess = excess;

    /* The receiver must get something, to hear of the excess. */
    return !excess || reader->depth == 0 || holds_items(reader, reader->depth);
}

static void attach(struct json_reader *reader, struct json *value)
{
    if (reader->depth == 0 || holds_items(reader, reader->depth))
        return;

    value->key = STEAL(reader->key);
    json_append(reader->open[reader->depth - 1], value);
}

static int add_scalar(struct json_reader *reader, enum json_type type, const char *bytes,
                      size_t length)
{
    if (!wants_next(reader, length, false)) {
        free(STEAL(reader->key));
        return true;
    }

    struct json *value = json_new_scalar(type, bytes, length);
    attach(reader, value);
    hand_over_if_whole(reader, value);
    return true;
}

static int open_container(struct json_reader *reader, enum json_type type)
{
    if (!wants_next(reader, 0, true)) {
        free(STEAL(reader->key));
        reader->skipped_depth++;
        return reader->skipped_depth < MAX_PENDING_BYTES;
    }

    struct json *value = json_new(type);
    attach(reader, value);
    reader->open[reader->depth++] = value;
    return true;
}

static int on_close(void *context)
{
    struct json_reader *reader = context;

    if (reader->skipped_depth > 0) {
        reader->skipped_depth--;
        return true;
    }

    struct json *value = reader->open[--reader->depth];
    if (!reader->keeps_managed_fields && text_equal(value->key, "metadata") &&
        !json_get(value, "finalizers"))
        json_remove(value, "managedFields");

    hand_over_if_whole(reader, value);
    return true;
}

static int on_key(void *context, const unsigned char *bytes, size_t length)
{
    struct json_reader *reader = context;

    if (reader->skipped_depth == 0) {
        reader->key = text_from_bytes((const char *)bytes, length);
        reader->value_bytes += length;
    }
    return true;
}

static int on_null(void *context)
{
    return add_scalar(context, JSON_NULL, "", 0);
}

static int on_boolean(void *context, int truth)
{
    const char *text = truth ? "true" : "false";

    return add_scalar(context, JSON_BOOLEAN, text, strlen(text));
}

static int on_number(void *context, const char *bytes, size_t length)
{
    return add_scalar(context, JSON_NUMBER, bytes, length);
}

static int on_string(void *context, const unsigned char *bytes, size_t length)
{
    return add_scalar(context, JSON_STRING, (const char *)bytes, length);
}

static int on_object(void *context)
{
    return open_container(context, JSON_OBJECT);
}

static int on_array(void *context)
{
    return open_container(context, JSON_ARRAY);
}

static const yajl_callbacks callbacks = {
    .yajl_null = on_null,
    .yajl_boolean = on_boolean,
    .yajl_number = on_number,
    .yajl_string = on_string,
    .yajl_start_map = on_object,
    .yajl_map_key = on_key,
    .yajl_end_map = on_close,
    .yajl_start_array = on_array,
    .yajl_end_array = on_close,
};

struct json_reader *json_reader_new(json_receiver *on_value, json_receiver *on_item, void *context)
{
    struct json_reader *reader = NEW(struct json_reader);

    reader->on_value = on_value;
    reader->on_item = on_item;
    reader->context = context;
    reader->parser = must_exist(yajl_alloc(&callbacks, NULL, reader));
    yajl_config(reader->parser, yajl_allow_multiple_values, 1);
    /* We mend bad UTF-8 ourselves, so that one string cannot end a whole stream. */
    yajl_config(reader->parser, yajl_dont_validate_strings, 1);
    return reader;
}

void json_reader_keep_managed_fields(struct json_reader *reader)
{
    reader->keeps_managed_fields = true;
}

void json_reader_free(struct json_reader *reader)
{
    if (!reader)
        return;

    if (reader->depth > 2 && holds_items(reader, 2))
        json_free(reader->open[2]);
    if (reader->depth > 0)
        json_free(reader->open[0]);
    yajl_free(reader->parser);
    buffer_done(&reader->held);
    free(reader->key);
    free(reader);
}

static int check_status(struct json_reader *reader, yajl_status status, struct error *err)
{
    if (status == yajl_status_ok)
        return 0;
    if (status == yajl_status_client_canceled)
        return error_set(err, TOO_DEEP);

    unsigned char *message = yajl_get_error(reader->parser, 0, NULL, 0);
    cleanup_free char *trimmed = text_trimmed((const char *)message);
    yajl_free_error(reader->parser, message);
    return error_set(err, "not valid JSON: %s", trimmed);
}

static int parse(struct json_reader *reader, const char *bytes, size_t length, struct error *err)
{
    reader->pending_bytes += length;
    return check_status(reader, yajl_parse(reader->parser, (const unsigned char *)bytes, length),
                        err);
}

static int parse_held(struct json_reader *reader, struct error *err)
{
    cleanup_buffer struct buffer held = reader->held;

    reader->held = (struct buffer){ 0 };
    return parse(reader, buffer_text(&held), held.length, err);
}

int json_reader_feed(struct json_reader *reader, const char *bytes, size_t length,
                     struct error *err)
{
    if (reader->pending_bytes > MAX_PENDING_BYTES)
        return error_set(err, TOO_LARGE);
    if (reader->pending_bytes < LONG_TOKEN_BYTES)
        return parse(reader, bytes, length, err);

    /* yajl reads an unfinished token anew with each part, so the parts must grow with it.
     * A watch event ends with a line break, and must not wait. */
    buffer_add_bytes(&reader->held, bytes, length);
    if (reader->held.length < reader->pending_bytes / 8 && !memchr(bytes, '\n', length))
        return 0;
    return parse_held(reader, err);
}

int json_reader_finish(struct json_reader *reader, struct error *err)
{
    if (parse_held(reader, err) < 0)
        return -1;
    return check_status(reader, yajl_complete_parse(reader->parser), err);
}

struct collection {
    struct json *values;
    const char *excess;
};

static void collect(void *context, struct json *value, const char *excess)
{
    struct collection *collection = context;

    if (!collection->excess)
        collection->excess = excess;

    if (collection->excess)
        json_free(value);
    else
        json_append(collection->values, value);
}

struct json *json_parse_all(const char *text, bool *ret_is_past_limit, struct error *err)
{
    cleanup_json struct json *values = json_new(JSON_ARRAY);
    struct collection collection = { .values = values };
    struct json_reader *reader = json_reader_new(collect, NULL, &collection);

    reader->values_share_memory_limit = true;
    int result = json_reader_feed(reader, text, strlen(text), err);
    if (result == 0)
        result = json_reader_finish(reader, err);
    json_reader_free(reader);

    *ret_is_past_limit = result == 0 && collection.excess;
    if (*ret_is_past_limit)
        result = error_set(err, "%s", collection.excess);
    return result < 0 ? NULL : STEAL(values);
}

struct json *json_parse(const char *text, struct error *err)
{
    bool is_past_limit = false;
    cleanup_json struct json *values = json_parse_all(text, &is_past_limit, err);

    if (!values)
        return NULL;
    if (values->first != values->last) {
        error_set(err, "not valid JSON: more follows the first value");
        return NULL;
    }
    return json_take_first(values);
}
