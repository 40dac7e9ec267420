/* The client's side of a protocol over TCP. Bytes in, bytes out; no I/O. Each protocol has one of
 * these as the first member of its own struct, and exchange.h carries it over a connection. */
#pragma once

#include <stdbool.h>

#include "common/base/buffer.h"
#include "common/base/error.h"

struct dialogue {
    int (*feed)(struct dialogue *dialogue, const void *bytes, size_t length, struct error *err);
    struct buffer to_send; /* for the caller to send, and empty */

    bool has_result;      /* only goodbyes are left, and their failure does not matter */
    bool is_finished;     /* nothing more is awaited */
    bool is_inconclusive; /* it has failed in a way that says nothing against the device */
};
