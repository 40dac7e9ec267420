/* The dialogue of one Modbus TCP request. There is none here that writes. */
#pragma once

#include <stdint.h>

#include "agent/protocols/dialogue.h"

#define MODBUS_PORT 502

enum modbus_function {
    MODBUS_READ_HOLDING = 3,
    MODBUS_READ_INPUT = 4,
    MODBUS_IDENTIFY = 43,
};

/* An exception is a result too. Zeroed, it needs no modbus_done. */
struct modbus {
    struct dialogue dialogue;
    uint8_t exception; /* 0 if the request was carried out */
    uint16_t value;
    char *make; /* each NULL if it is not told */
    char *model;

    enum modbus_function function;
    struct buffer received;
};

void modbus_init_read(struct modbus *modbus, uint8_t unit, enum modbus_function function,
                      uint16_t address);
void modbus_init_identify(struct modbus *modbus, uint8_t unit);
void modbus_done(struct modbus *modbus);

/* Its number, and its meaning if it has one. The caller owns the result. */
char *modbus_exception_describe(uint8_t exception);

/* Whether the same request may succeed later. */
bool modbus_exception_passes(uint8_t exception);
