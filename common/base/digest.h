/* Hashes, random names and base64. The caller owns every result. */
#pragma once

#include <stddef.h>

#include "common/base/buffer.h"
#include "common/base/error.h"

/* Unkeyed BLAKE2b with a digest of digest_bytes (1 to 64), in lower-case hex.
 * A shorter digest is not a prefix of a longer one. */
char *digest_hex(const void *bytes, size_t length, size_t digest_bytes);

char *random_hex(size_t bytes);
char *random_uuid(void);

char *base64_encode(const void *bytes, size_t length);

/* Skips white space. The result is NUL-terminated; NULL on failure. */
char *base64_decode(const char *text, struct error *err);
int base64_decode_bytes(const char *text, struct buffer *ret, struct error *err);
