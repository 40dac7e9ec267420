/* One request to a URL that a device has supplied, and so cannot be trusted: only http and https,
 * no redirects, no proxy, never a cloud's metadata service, and at most 1 MiB of reply. */
#pragma once

#include <stdbool.h>

#include "common/base/buffer.h"
#include "common/http/transport.h"
#include "common/net/failure.h"

#define HTTP_OK 200
#define HTTP_UNAUTHORIZED 401

struct fetch;

/* What else was learnt of the server. Zeroed is empty. */
struct fetch_server {
    char *address;     /* the IP address that replied, or NULL */
    int64_t date_ms;   /* its clock; 0 if it did not say */
    bool is_untrusted; /* its certificate did not pass the check */
};

void fetch_server_done(struct fetch_server *server);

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
    bool skips_tls_verification;

    /* Answers a challenge for HTTP Digest. Basic gives the password away, so it must be allowed. */
    const char *username;
    const char *password;
    bool allows_basic;

    /* If set, it is emptied at the start and filled in before `done`. */
    struct fetch_server *ret_server;
};

struct fetch *fetch_start(struct http_transport *transport, const struct fetch_request *request);

/* No callback follows. NULL is fine. */
void fetch_cancel(struct fetch *fetch);
