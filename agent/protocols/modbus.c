#include "agent/protocols/modbus.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"

/* Transaction, protocol and length, of two bytes each. The length counts all that follows. */
#define HEADER_BYTES 6
#define SHORTEST_BODY 3 /* unit, function, and one more */
#define LONGEST_BODY 254
#define TRANSACTION 0x5649
#define EXCEPTION_FLAG 0x80

#define IDENTIFICATION 14
#define BASIC_OBJECTS 1
#define OBJECT_VENDOR 0
#define OBJECT_PRODUCT 1

enum {
    EXCEPTION_ACKNOWLEDGE = 5,
    EXCEPTION_BUSY = 6,
    EXCEPTION_NO_PATH = 10,
    EXCEPTION_NO_TARGET = 11,
};

static uint16_t number_at(const uint8_t *bytes)
{
    return (uint16_t)(bytes[0] << 8 | bytes[1]);
}

static int invalid(struct error *err)
{
    return error_set(err, "its reply is not valid Modbus");
}

static int read_register(struct modbus *modbus, const uint8_t *data, size_t length,
                         struct error *err)
{
    if (length != 3 || data[0] != 2)
        return invalid(err);

    modbus->value = number_at(data + 1);
    return 0;
}

static int read_identity(struct modbus *modbus, const uint8_t *data, size_t length,
                         struct error *err)
{
    /* Kind, level asked, level offered, whether more follows, the next object, and a count. */
    size_t at = 6;

    if (length < at || data[0] != IDENTIFICATION)
        return invalid(err);

    for (size_t count = data[at - 1]; count > 0; count--) {
        if (length < at + 2 || length < at + 2 + data[at + 1])
            return invalid(err);

        /* Some devices pad with NUL. */
        const char *bytes = (const char *)data + at + 2;
        cleanup_free char *text = text_from_bytes(bytes, strnlen(bytes, data[at + 1]));
        if (data[at] == OBJECT_VENDOR)
            text_replace(&modbus->make, text);
        if (data[at] == OBJECT_PRODUCT)
            text_replace(&modbus->model, text);
        at += 2 + (size_t)data[at + 1];
    }
    return 0;
}

/* The unit is not compared: some devices answer with their own, whichever was asked. */
static int read_body(struct modbus *modbus, const uint8_t *body, size_t length, struct error *err)
{
    uint8_t function = body[1];

    if (function == (modbus->function | EXCEPTION_FLAG) && body[length - 1] != 0) {
        modbus->exception = body[length - 1];
        return 0;
    }
    if (function != modbus->function)
        return invalid(err);
    if (function == MODBUS_IDENTIFY)
        return read_identity(modbus, body + 2, length - 2, err);
    return read_register(modbus, body + 2, length - 2, err);
}

static int feed(struct dialogue *dialogue, const void *bytes, size_t length, struct error *err)
{
    struct modbus *modbus = (struct modbus *)dialogue;

    buffer_add_bytes(&modbus->received, bytes, length);
    if (modbus->received.length < HEADER_BYTES)
        return 0;

    const uint8_t *reply = (const uint8_t *)modbus->received.data;
    size_t body_bytes = number_at(reply + 4);
    if (number_at(reply) != TRANSACTION || number_at(reply + 2) != 0 ||
        body_bytes < SHORTEST_BODY || body_bytes > LONGEST_BODY)
        return invalid(err);
    if (modbus->received.length < HEADER_BYTES + body_bytes)
        return 0;
    if (read_body(modbus, reply + HEADER_BYTES, body_bytes, err) < 0)
        return -1;

    dialogue->is_finished = true;
    return 0;
}

static void init(struct modbus *modbus, const uint8_t *body, uint8_t length)
{
    const uint8_t header[HEADER_BYTES] = { TRANSACTION >> 8, TRANSACTION & 0xFF, 0, 0, 0, length };

    *modbus = (struct modbus){ .dialogue.feed = feed, .function = body[1] };
    buffer_add_bytes(&modbus->dialogue.to_send, header, sizeof header);
    buffer_add_bytes(&modbus->dialogue.to_send, body, length);
}

void modbus_init_read(struct modbus *modbus, uint8_t unit, enum modbus_function function,
                      uint16_t address)
{
    const uint8_t body[] = {
        unit, (uint8_t)function, (uint8_t)(address >> 8), (uint8_t)address, 0, 1,
    };

    init(modbus, body, sizeof body);
}

void modbus_init_identify(struct modbus *modbus, uint8_t unit)
{
    const uint8_t body[] = { unit, MODBUS_IDENTIFY, IDENTIFICATION, BASIC_OBJECTS, OBJECT_VENDOR };

    init(modbus, body, sizeof body);
}

void modbus_done(struct modbus *modbus)
{
    buffer_done(&modbus->dialogue.to_send);
    buffer_done(&modbus->received);
    free(modbus->make);
    free(modbus->model);
    *modbus = (struct modbus){ 0 };
}

char *modbus_exception_describe(uint8_t exception)
{
    static const char *const meanings[] = {
        [1] = "illegal function",
        [2] = "illegal data address",
        [3] = "illegal data value",
        [4] = "server device failure",
        [EXCEPTION_ACKNOWLEDGE] = "acknowledge",
        [EXCEPTION_BUSY] = "server device busy",
        [8] = "memory parity error",
        [EXCEPTION_NO_PATH] = "gateway path unavailable",
        [EXCEPTION_NO_TARGET] = "gateway target device failed to respond",
    };

    if (exception >= ARRAY_LEN(meanings) || !meanings[exception])
        return xasprintf("Modbus exception %u", exception);
    return xasprintf("Modbus exception %u (%s)", exception, meanings[exception]);
}

bool modbus_exception_passes(uint8_t exception)
{
    return exception == EXCEPTION_ACKNOWLEDGE || exception == EXCEPTION_BUSY ||
           exception == EXCEPTION_NO_TARGET;
}
