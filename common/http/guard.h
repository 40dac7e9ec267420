/* Confines a transfer to a URL that a device has supplied: no proxy, never a cloud's metadata
 * service. It also tells whose trouble a failure is. */
#pragma once

#include "common/http/transport.h"
#include "common/net/failure.h"

/* Zeroed, and it outlives the handle. */
struct guard {
    bool has_address;
    bool met_metadata_address;
    int socket_errno;
};

enum guarded_protocols {
    GUARDED_HTTP, /* and https */
    GUARDED_RTSP,
};

void guard_handle(struct guard *guard, CURL *easy, enum guarded_protocols protocols);

/* For a transfer that has failed. The caller owns *ret_cause, which the result borrows. */
struct net_failure guard_failure(const struct guard *guard, const struct http_outcome *outcome,
                                 char **ret_cause);
