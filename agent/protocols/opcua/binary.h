/* The few types of OPC UA's binary encoding that we need. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/base/buffer.h"

void put_zeros(struct buffer *out, size_t count);
void put_uint32(struct buffer *out, uint32_t value);
void put_date_time(struct buffer *out, int64_t wall_ms);
void put_string(struct buffer *out, const char *text_or_null);
void put_bytes(struct buffer *out, const struct buffer *bytes);
void put_double(struct buffer *out, double value);
void put_node_id(struct buffer *out, uint16_t id);

/* Once it runs out or meets nonsense it is broken, and yields zeros and empty strings. So a
 * message is read straight through, and checked once at its end. */
struct cursor {
    const uint8_t *at;
    size_t left;
    bool is_broken;
};

uint32_t take_byte(struct cursor *cursor);
uint32_t take_uint32(struct cursor *cursor);

/* The length of an array or string; 0 for a null one. Never more than there are bytes left. */
uint32_t take_count(struct cursor *cursor);

/* The id if it is numeric and of namespace 0; otherwise 0. */
uint32_t take_node_id(struct cursor *cursor);

/* The caller owns both results. */
char *take_string(struct cursor *cursor);
char *take_localized_text(struct cursor *cursor);

/* Replaces what *ret holds. */
void take_bytes(struct cursor *cursor, struct buffer *ret);

void skip_bytes(struct cursor *cursor, size_t count);
void skip_string(struct cursor *cursor);
void skip_diagnostic_info(struct cursor *cursor);
void skip_extension_object(struct cursor *cursor);
