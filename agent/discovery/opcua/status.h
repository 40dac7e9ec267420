/* The status codes with which a server may refuse discovery. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Its number, and its meaning if we know that. The caller owns the result. */
char *opcua_status_describe(uint32_t status);

/* Whether the server may well serve others, and objects only to this request. */
bool opcua_status_is_inconclusive(uint32_t status);
