#include "agent/protocols/opcua/binary.h"

#include <endian.h>
#include <string.h>

#include "common/base/text.h"

#define NULL_LENGTH UINT32_MAX

/* A DateTime counts steps of 100 ns since 1601. */
#define MS_FROM_1601_TO_1970 INT64_C(11644473600000)
#define TICKS_PER_MS 10000

enum node_id_form {
    NODE_TWO_BYTES,
    NODE_FOUR_BYTES,
    NODE_NUMERIC,
    NODE_STRING,
    NODE_GUID,
    NODE_OPAQUE,
};

void put_zeros(struct buffer *out, size_t count)
{
    for (size_t i = 0; i < count; i++)
        buffer_add_bytes(out, "", 1);
}

void put_uint32(struct buffer *out, uint32_t value)
{
    uint32_t little = htole32(value);

    buffer_add_bytes(out, &little, sizeof little);
}

void put_date_time(struct buffer *out, int64_t wall_ms)
{
    uint64_t little = htole64((uint64_t)(wall_ms + MS_FROM_1601_TO_1970) * TICKS_PER_MS);

    buffer_add_bytes(out, &little, sizeof little);
}

void put_string(struct buffer *out, const char *text_or_null)
{
    put_uint32(out, text_or_null ? (uint32_t)strlen(text_or_null) : NULL_LENGTH);
    buffer_add(out, text_or(text_or_null, ""));
}

void put_bytes(struct buffer *out, const struct buffer *bytes)
{
    put_uint32(out, (uint32_t)bytes->length);
    buffer_add_bytes(out, buffer_text(bytes), bytes->length);
}

void put_double(struct buffer *out, double value)
{
    uint64_t bits = 0;

    memcpy(&bits, &value, sizeof bits);
    bits = htole64(bits);
    buffer_add_bytes(out, &bits, sizeof bits);
}

void put_node_id(struct buffer *out, uint16_t id)
{
    put_uint32(out, NODE_FOUR_BYTES | (uint32_t)id << 16);
}

void skip_bytes(struct cursor *cursor, size_t count)
{
    cursor->is_broken |= count > cursor->left;
    if (cursor->is_broken) {
        cursor->left = 0;
        return;
    }
    cursor->at += count;
    cursor->left -= count;
}

static uint32_t take_number(struct cursor *cursor, size_t bytes)
{
    const uint8_t *start = cursor->at;
    uint32_t value = 0;

    skip_bytes(cursor, bytes);
    for (size_t i = 0; !cursor->is_broken && i < bytes; i++)
        value |= (uint32_t)start[i] << (8 * i);
    return value;
}

uint32_t take_byte(struct cursor *cursor)
{
    return take_number(cursor, 1);
}

uint32_t take_uint32(struct cursor *cursor)
{
    return take_number(cursor, 4);
}

uint32_t take_count(struct cursor *cursor)
{
    uint32_t count = take_uint32(cursor);

    if (count == NULL_LENGTH)
        return 0;

    cursor->is_broken |= count > cursor->left;
    return cursor->is_broken ? 0 : count;
}

void skip_string(struct cursor *cursor)
{
    skip_bytes(cursor, take_count(cursor));
}

char *take_string(struct cursor *cursor)
{
    uint32_t length = take_count(cursor);
    char *text = text_from_bytes((const char *)cursor->at, length);

    skip_bytes(cursor, length);
    return text;
}

void take_bytes(struct cursor *cursor, struct buffer *ret)
{
    uint32_t length = take_count(cursor);

    buffer_done(ret);
    if (length > 0)
        buffer_add_bytes(ret, cursor->at, length);
    skip_bytes(cursor, length);
}

char *take_localized_text(struct cursor *cursor)
{
    enum {
        HAS_LOCALE = 1,
        HAS_TEXT = 2
    };
    uint32_t parts = take_number(cursor, 1);

    if (parts & HAS_LOCALE)
        skip_string(cursor);
    return parts & HAS_TEXT ? take_string(cursor) : xstrdup("");
}

uint32_t take_node_id(struct cursor *cursor)
{
    uint32_t form = take_number(cursor, 1);

    if (form == NODE_TWO_BYTES)
        return take_number(cursor, 1);

    uint32_t namespace = take_number(cursor, form == NODE_FOUR_BYTES ? 1 : 2);
    uint32_t id = 0;
    if (form == NODE_FOUR_BYTES || form == NODE_NUMERIC)
        id = take_number(cursor, form == NODE_FOUR_BYTES ? 2 : 4);
    else if (form == NODE_STRING || form == NODE_OPAQUE)
        skip_string(cursor);
    else if (form == NODE_GUID)
        skip_bytes(cursor, 16);
    else
        cursor->is_broken = true;
    return namespace == 0 ? id : 0;
}

void skip_diagnostic_info(struct cursor *cursor)
{
    enum {
        HAS_INDEXES = 0x0F,
        HAS_TEXT = 0x10,
        HAS_STATUS = 0x20,
        HAS_INNER = 0x40
    };
    uint32_t parts = 0;

    do {
        parts = take_number(cursor, 1);
        skip_bytes(cursor, 4 * (size_t)__builtin_popcount(parts & HAS_INDEXES));
        if (parts & HAS_TEXT)
            skip_string(cursor);
        if (parts & HAS_STATUS)
            skip_bytes(cursor, 4);
    } while (parts & HAS_INNER);
}

void skip_extension_object(struct cursor *cursor)
{
    take_node_id(cursor);
    if (take_number(cursor, 1) != 0)
        skip_string(cursor);
}
