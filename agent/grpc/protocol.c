#include "agent/grpc/protocol.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/text.h"

#define PREFIX_BYTES 5
#define MAX_MESSAGE_BYTES ((size_t)4 << 20)

/* Two bytes on the wire can stand for a whole struct. */
#define MAX_UNPACKED_BYTES ((size_t)32 << 20)

#define MAX_TEXT_BYTES 1024
#define MAX_TIMEOUT_DIGITS 8

static void *allocate_within(void *remaining_bytes, size_t size)
{
    size_t *remaining = remaining_bytes;

    if (size >= *remaining) {
        *remaining = 0;
        return NULL;
    }
    *remaining -= size;
    return malloc(size);
}

static void release(void *remaining_bytes, void *block)
{
    free(block);
}

void grpc_message_free_indirect(ProtobufCMessage **message)
{
    protobuf_c_message_free_unpacked(*message, NULL);
}

void grpc_frame(const ProtobufCMessage *message, struct buffer *frames)
{
    size_t length = protobuf_c_message_get_packed_size(message);
    cleanup_free uint8_t *frame = xcalloc(PREFIX_BYTES + length, 1);
    uint32_t prefix = htonl((uint32_t)length);

    memcpy(frame + 1, &prefix, sizeof prefix);
    protobuf_c_message_pack(message, frame + PREFIX_BYTES);
    buffer_add_bytes(frames, frame, PREFIX_BYTES + length);
}

static size_t announced_length(const struct buffer *received)
{
    uint32_t prefix = 0;

    memcpy(&prefix, received->data + 1, sizeof prefix);
    return ntohl(prefix);
}

/* By its prefix alone, so that a frame is refused before it is stored. */
static enum grpc_code check_frame(const struct buffer *received, struct error *err)
{
    if (received->length < PREFIX_BYTES)
        return GRPC_OK;

    if (received->data[0] != 0) {
        error_set(err, "a message is compressed, which is not supported");
        return GRPC_UNIMPLEMENTED;
    }
    if (announced_length(received) > MAX_MESSAGE_BYTES) {
        error_set(err, "a message of %zu bytes passes the limit of 4 MiB",
                  announced_length(received));
        return GRPC_RESOURCE_EXHAUSTED;
    }
    return GRPC_OK;
}

enum grpc_code grpc_unframe(struct buffer *received, const ProtobufCMessageDescriptor *type,
                            ProtobufCMessage **ret, struct error *err)
{
    enum grpc_code code = check_frame(received, err);

    *ret = NULL;
    if (code != GRPC_OK || received->length < PREFIX_BYTES ||
        received->length < PREFIX_BYTES + announced_length(received))
        return code;

    size_t length = announced_length(received);
    size_t remaining = MAX_UNPACKED_BYTES;
    ProtobufCAllocator allocator = { allocate_within, release, &remaining };
    *ret = protobuf_c_message_unpack(type, &allocator, length,
                                     (const uint8_t *)received->data + PREFIX_BYTES);
    buffer_drop_front(received, PREFIX_BYTES + length);
    if (*ret)
        return GRPC_OK;

    if (remaining == 0) {
        error_set(err, "a message unpacks to more than the limit of 32 MiB");
        return GRPC_RESOURCE_EXHAUSTED;
    }
    error_set(err, "a message is not a valid %s", type->name);
    return GRPC_INTERNAL;
}

int64_t grpc_parse_timeout(const char *text)
{
    static const struct {
        char unit;
        int64_t times, over;
    } units[] = {
        { 'H', HOUR_MS, 1 }, { 'M', MINUTE_MS, 1 }, { 'S', SECOND_MS, 1 },
        { 'm', 1, 1 },       { 'u', 1, 1000 },      { 'n', 1, 1000000 },
    };
    size_t digits = strspn(text, "0123456789");

    for (size_t i = 0; digits > 0 && digits <= MAX_TIMEOUT_DIGITS && i < ARRAY_LEN(units); i++) {
        if (text[digits] == units[i].unit && text[digits + 1] == '\0')
            return strtoll(text, NULL, 10) * units[i].times / units[i].over;
    }
    return NEVER_MS;
}

char *grpc_encode_text(const char *text)
{
    cleanup_free char *printable = text_printable(text, MAX_TEXT_BYTES);
    struct buffer encoded = { 0 };

    for (const char *at = printable; *at; at++) {
        if (*at == '%' || !isascii(*at))
            buffer_printf(&encoded, "%%%02X", (unsigned char)*at);
        else
            buffer_add_bytes(&encoded, at, 1);
    }
    return buffer_take(&encoded);
}

char *grpc_decode_text(const char *encoded)
{
    cleanup_free char *decoded = text_url_decoded(encoded);

    return text_printable(decoded, MAX_TEXT_BYTES);
}
