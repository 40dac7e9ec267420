/* opc.tcp URLs. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/base/memory.h"

struct opcua_url {
    char *host;
    uint16_t port; /* 0 if it has none */
    char *path;    /* "" or from its first slash */
};

#define cleanup_opcua_url CLEANUP(opcua_url_done)

/* False unless the scheme is opc.tcp and there is a host. Call opcua_url_done either way. */
bool opcua_url_parse(const char *text, struct opcua_url *ret);
void opcua_url_done(struct opcua_url *url);

/* For a server that advertises a host which does not resolve: the URL that it was reached at, with
 * the advertised path if that has none. The caller owns the result. */
char *opcua_url_fallback(const char *reached, const char *advertised);
