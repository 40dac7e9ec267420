#include "common/json/writer.h"

#include <stdlib.h>
#include <string.h>
#include <yajl/yajl_gen.h>

#include "common/base/buffer.h"
#include "common/base/digest.h"

#define FINGERPRINT_BYTES 8

static void write_value(yajl_gen out, const struct json *value, bool sorted);

static void write_string(yajl_gen out, const char *text)
{
    yajl_gen_string(out, (const unsigned char *)text, strlen(text));
}

static int compare_keys(const void *a, const void *b)
{
    const struct json *const *left = a;
    const struct json *const *right = b;

    return strcmp((*left)->key, (*right)->key);
}

static void write_object(yajl_gen out, const struct json *object, bool sorted)
{
    cleanup_free const struct json **members = NULL;
    size_t count = 0;

    JSON_FOREACH(member, object)
        *ARRAY_APPEND(members, count) = member;
    if (sorted)
        ARRAY_SORT(members, count, compare_keys);

    yajl_gen_map_open(out);
    for (size_t i = 0; i < count; i++) {
        write_string(out, members[i]->key);
        write_value(out, members[i], sorted);
    }
    yajl_gen_map_close(out);
}

static void write_value(yajl_gen out, const struct json *value, bool sorted)
{
    switch (value ? value->type : JSON_NULL) {
    case JSON_NULL:
        yajl_gen_null(out);
        break;
    case JSON_BOOLEAN:
        yajl_gen_bool(out, json_is_true(value));
        break;
    case JSON_NUMBER:
        yajl_gen_number(out, value->text, strlen(value->text));
        break;
    case JSON_STRING:
        write_string(out, value->text);
        break;
    case JSON_ARRAY:
        yajl_gen_array_open(out);
        JSON_FOREACH(item, value)
            write_value(out, item, sorted);
        yajl_gen_array_close(out);
        break;
    case JSON_OBJECT:
        write_object(out, value, sorted);
        break;
    }
}

static void print_to_buffer(void *buffer, const char *bytes, size_t length)
{
    buffer_add_bytes(buffer, bytes, length);
}

static char *write_text(const struct json *value, bool sorted, bool indented)
{
    struct buffer text = { 0 };
    yajl_gen out = must_exist(yajl_gen_alloc(NULL));

    yajl_gen_config(out, yajl_gen_print_callback, print_to_buffer, &text);
    yajl_gen_config(out, yajl_gen_beautify, indented ? 1 : 0);
    write_value(out, value, sorted);
    yajl_gen_free(out);
    return buffer_take(&text);
}

char *json_write(const struct json *value)
{
    return write_text(value, false, false);
}

char *json_write_indented(const struct json *value)
{
    return write_text(value, false, true);
}

char *json_fingerprint(const struct json *value)
{
    cleanup_free char *text = write_text(value, true, false);

    return digest_hex(text, strlen(text), FINGERPRINT_BYTES);
}
