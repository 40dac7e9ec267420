/* libcurl on the event loop. Callbacks run outside libcurl's own, so they may start and cancel
 * transfers, their own included. */
#pragma once

#include <curl/curl.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/base/memory.h"

struct event_base;
struct http_transport;
struct http_transfer;

struct http_outcome {
    CURLcode code;
    const char *error; /* NULL if code is CURLE_OK */
    int os_errno;      /* of a failed connection; else 0 */
    int64_t retry_after_ms;
    int64_t date_ms; /* as http_transfer_date_ms gives it; 0 with omits_date */
};

struct http_callbacks {
    /* Part of the reply has come. length is 0 when that was only its head. */
    void (*received)(void *context, int status, const char *bytes, size_t length);

    /* The transfer is over, and already freed. */
    void (*finished)(void *context, const struct http_outcome *outcome);

    bool omits_date; /* from the outcome, which saves parsing it */

    /* The handle stays the caller's, for a protocol that takes several requests. */
    bool borrows_handle;

    /* A line of a reply's head. It runs inside libcurl, so it may only take note. May be NULL. */
    void (*header)(void *context, const char *line, size_t length);
};

struct http_transport *http_transport_new(struct event_base *loop);

/* Cancels whatever still runs. */
void http_transport_free(struct http_transport *transport);

/* Fails every transfer and makes the next one connect anew. Nothing less stops libcurl from
 * reusing a dead HTTP/2 connection. */
void http_transport_drop_connections(struct http_transport *transport);

/* Takes ownership of the headers, and of the handle unless it borrows that. */
struct http_transfer *http_transfer_start(struct http_transport *transport, CURL *easy,
                                          struct curl_slist *headers,
                                          const struct http_callbacks *callbacks, void *context);

/* The server's clock, once the head of the reply has come; 0 if it did not say. */
int64_t http_transfer_date_ms(const struct http_transfer *transfer);

/* No callback follows. NULL is fine. */
void http_transfer_cancel(struct http_transfer *transfer);

void header_add(struct curl_slist **headers, const char *format, ...) PRINTF_LIKE(2, 3);
