/* A string that grows. Zeroed is empty. */
#pragma once

#include "common/base/memory.h"

struct buffer {
    char *data; /* NUL-terminated; NULL while nothing was added */
    size_t length;
    size_t capacity;
};

#define cleanup_buffer CLEANUP(buffer_done)

void buffer_done(struct buffer *buffer);
void buffer_add_bytes(struct buffer *buffer, const void *bytes, size_t length);
void buffer_add(struct buffer *buffer, const char *text);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);

/* Removes bytes from the start. A buffer that this empties gives its memory back. */
void buffer_drop_front(struct buffer *buffer, size_t length);

/* Adds the separator unless the buffer is empty. */
void buffer_separate(struct buffer *buffer, const char *separator);

NEVER_NULL const char *buffer_text(const struct buffer *buffer);

/* The caller owns the text, and the buffer is empty again. */
NEVER_NULL char *buffer_take(struct buffer *buffer);
