/* One request to a URL that a device has supplied, and so cannot be trusted: only http and https,
 * no redirects, no proxy, never a cloud's metadata service, and at most 1 MiB of reply. */
#pragma once

#include <stdbool.h>

#include "common/base/buffer.h"
#include "common/http/transport.h"
#include "common/net/failure.h"

struct fetch;

/* The strings are copied. */
struct fetch_request {
    const char *url;
    const char *content_type;
    const char *body; /* NULL for a GET */
    int64_t timeout_ms;

    /* Called once; the fetch is freed by then. failure is NULL if a whole reply came. */
    void (*done)(void *context, int status, const struct buffer *body,
                 const struct net_failure *failure);
    void *context;

    /* Ends with the reply's head, so an endless body is fine. As with the kubelet's probes, the
     * certificate is not checked: devices rarely have a valid one. */
    bool status_only;
};

struct fetch *fetch_start(struct http_transport *transport, const struct fetch_request *request);

/* No callback follows. NULL is fine. */
void fetch_cancel(struct fetch *fetch);
