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

char *random_uuid(void)
{
    cleanup_free char *hex = random_hex(16);

    /* Version 4, and the variant of RFC 4122. */
    return xasprintf("%.8s-%.4s-4%.3s-8%.3s-%.12s", hex, hex + 8, hex + 13, hex + 17, hex + 20);
}

char *base64_encode(const void *bytes, size_t length)
{
    size_t size = sodium_base64_encoded_len(length, sodium_base64_VARIANT_ORIGINAL);
    char *encoded = xcalloc(size, 1);

    sodium_bin2base64(encoded, size, bytes, length, sodium_base64_VARIANT_ORIGINAL);
    return encoded;
}

int base64_decode_bytes(const char *text, struct buffer *ret, struct error *err)
{
    size_t length = strlen(text);
    cleanup_free unsigned char *decoded = xcalloc(length, 1);

    if (sodium_base642bin(decoded, length, text, length, " \t\r\n", &length, NULL,
                          sodium_base64_VARIANT_ORIGINAL) < 0)
        return error_set(err, "not valid base64");

    buffer_add_bytes(ret, decoded, length);
    return 0;
}

char *base64_decode(const char *text, struct error *err)
{
    struct buffer decoded = { 0 };

    return base64_decode_bytes(text, &decoded, err) < 0 ? NULL : buffer_take(&decoded);
}
