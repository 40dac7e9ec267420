/* The status codes with which a server may refuse a request. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define OPCUA_STATUS_IS_BAD 0x80000000U

/* Its number, and its meaning if we know that. The caller owns the result. */
char *opcua_status_describe(uint32_t status);

/* Whether the server may well serve others, and objects only to this request. */
bool opcua_status_is_inconclusive(uint32_t status);

bool opcua_status_refuses_login(uint32_t status);
