#include "common/base/digest.h"

#include <sodium.h>
#include <string.h>

static char *to_hex(const unsigned char *bytes, size_t length)
{
    char *hex = xcalloc(length * 2 + 1, 1);

    sodium_bin2hex(hex, length * 2 + 1, bytes, length);
    return hex;
}

char *digest_hex(const void *bytes, size_t length, size_t digest_bytes)
{
    unsigned char digest[crypto_generichash_blake2b_BYTES_MAX];

    crypto_generichash_blake2b(digest, digest_bytes, bytes, length, NULL, 0);
    return to_hex(digest, digest_bytes);
}

char *random_hex(size_t bytes)
{
    cleanup_free unsigned char *random = xcalloc(bytes, 1);

    randombytes_buf(random, bytes);
    return to_hex(random, bytes);
}

char *base64_encode(const char *text)
{
    size_t size = sodium_base64_encoded_len(strlen(text), sodium_base64_VARIANT_ORIGINAL);
    char *encoded = xcalloc(size, 1);

    sodium_bin2base64(encoded, size, (const unsigned char *)text, strlen(text),
                      sodium_base64_VARIANT_ORIGINAL);
    return encoded;
}

char *base64_decode(const char *text, struct error *err)
{
    size_t length = strlen(text);
    cleanup_free char *decoded = xcalloc(length + 1, 1);

    if (sodium_base642bin((unsigned char *)decoded, length, text, length, " \t\r\n", NULL, NULL,
                          sodium_base64_VARIANT_ORIGINAL) < 0) {
        error_set(err, "not valid base64");
        return NULL;
    }
    return STEAL(decoded);
}
