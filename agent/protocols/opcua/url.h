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

/* Its own, or the protocol's default. */
uint16_t opcua_url_port(const struct opcua_url *url);

/* The caller owns the result. A port of 0 is left out. */
char *opcua_url_format(const char *host, uint16_t port, const char *path);

/* Whether the host means "this machine" to whoever uses it: localhost, 0.0.0.0 and the like. */
bool opcua_host_is_local(const char *host);

/* The URL that a server was reached at, with the advertised path if that has none. advertised may
 * be NULL. Instances are named after the result, so it must never change. The caller owns it. */
char *opcua_url_as_reached(const char *reached, const char *advertised);
