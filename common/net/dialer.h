/* Opens stream connections without blocking, name lookups included. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/base/error.h"
#include "common/net/failure.h"

struct event_base;
struct dialer;
struct dial;

/* Set `path` for a Unix socket, or host and port for TCP. The strings are copied. */
struct dial_request {
    const char *path;
    const char *host;
    uint16_t port;
    int64_t timeout_ms;  /* for the lookup, and again for connecting */
    bool is_from_device; /* a device has named the host, so a cloud's metadata address is refused */

    /* Called once, never from inside dial_start; the dial is freed by then. The callee owns fd.
     * failure is NULL on success. */
    void (*done)(void *context, int fd, const struct net_failure *failure);
    void *context;
};

struct dialer *dialer_new(struct event_base *loop);

/* After every dial has ended or been cancelled, and outside the loop. */
void dialer_free(struct dialer *dialer);

struct event_base *dialer_loop(const struct dialer *dialer);

struct dial *dial_start(struct dialer *dialer, const struct dial_request *request);

/* No callback follows. NULL is fine. */
void dial_cancel(struct dial *dial);

/* Whether the host is an IPv4 or IPv6 address, and not a name. */
bool host_is_address(const char *host);

/* Splits HOST:PORT or [IPV6]:PORT. The caller owns *ret_host, which may be empty. */
int address_split(const char *address, char **ret_host, uint16_t *ret_port, struct error *err);

/* A non-blocking socket that listens at path, replacing what is there. -1 on failure. */
int unix_listen(const char *path, struct error *err);
