/* Holds one dialogue with a device over TCP, within a deadline. */
#pragma once

#include "agent/protocols/dialogue.h"
#include "common/net/dialer.h"

struct exchange;

/* Borrowed for the length of a callback. */
struct exchange_result {
    const struct net_failure *failure; /* NULL if the dialogue has its result */
    const char *peer;                  /* the address and port that took the connection, or NULL */
    bool has_connected;
};

struct exchange_request {
    const char *host;
    uint16_t port;
    bool is_from_device; /* as for a dial */
    int64_t connect_timeout_ms;
    int64_t answer_timeout_ms;
    struct dialogue *dialogue; /* borrowed until the end */

    /* Called once, never from inside exchange_start; the exchange is freed by then. */
    void (*done)(void *context, const struct exchange_result *result);
    void *context;
};

struct exchange *exchange_start(struct dialer *dialer, const struct exchange_request *request);

/* No callback follows. NULL is fine. */
void exchange_cancel(struct exchange *exchange);
