/* Strings. Functions that return `char *` give the caller a new one. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

static inline bool text_is_empty(const char *text)
{
    return !text || text[0] == '\0';
}

/* NULL equals only NULL. */
bool text_equal(const char *a, const char *b);
bool text_starts_with(const char *text, const char *prefix);
const char *text_or(const char *text, const char *fallback_if_empty);

/* Frees *slot and stores a copy of text, which may be NULL or point into *slot. */
void text_replace(char **slot, const char *text);

const char *text_without_byte_order_mark(const char *text);
char *text_trimmed(const char *text);
char *text_lower_cased(const char *text);

/* Accepts only a whole decimal number that fits. */
bool text_to_int(const char *text, int64_t *ret);

/* Valid UTF-8 from any bytes: each invalid byte, and NUL, becomes U+FFFD. */
char *text_from_bytes(const char *bytes, size_t length);

/* One line of valid UTF-8 that is safe to print: line breaks become spaces and other control
 * characters become escapes. Past max_bytes it is cut between characters and ends in "...". */
char *text_printable(const char *text, size_t max_bytes);

/* Percent-encodes all but the unreserved characters of a URL. */
char *text_url_encoded(const char *text);

/* A % that begins no escape stays as it is, and so does %00. */
char *text_url_decoded(const char *text);

/* Copies the strings into one allocation and points each variable at its copy. NULL stays NULL. The
 * caller frees the result, which is also the first copy. Many small strings would cost more in
 * bookkeeping than they hold. */
#define TEXT_PACK(...) text_pack((const char **const[]){ __VA_ARGS__, NULL })
char *text_pack(const char **const *variables);
