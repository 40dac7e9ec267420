/* A unary or server-streaming gRPC call, on a connection of its own. */
#pragma once

#include "agent/grpc/protocol.h"
#include "common/net/dialer.h"

struct grpc_client;

/* Nothing in it need outlive grpc_client_start, but the type. */
struct grpc_request {
    const char *socket_path; /* or host and port */
    const char *host;
    uint16_t port;
    const char *path; /* "/package.Service/Method" */
    const ProtobufCMessage *message;
    const ProtobufCMessageDescriptor *reply_type;
    int64_t timeout_ms; /* of the whole call; 0: none */

    /* The server has shown that it speaks HTTP/2. Neither this nor `received` may cancel the call.
     * Both may be NULL. */
    void (*connected)(void *context);
    void (*received)(void *context, const void *reply);

    /* Called once, never from inside grpc_client_start; the call is freed by then.
     * If our own trouble has kept it from connecting, the code is GRPC_RESOURCE_EXHAUSTED. */
    void (*done)(void *context, enum grpc_code code, const char *text);
    void *context;
};

struct grpc_client *grpc_client_start(struct dialer *dialer, const struct grpc_request *request);

/* No callback follows. NULL is fine. */
void grpc_client_cancel(struct grpc_client *client);
