/* A gRPC server for unary and server-streaming methods. */
#pragma once

#include "agent/grpc/protocol.h"

struct event_base;
struct grpc_server;
struct grpc_call;

struct grpc_method {
    const char *path; /* "/package.Service/Method" */
    const ProtobufCMessageDescriptor *request_type;

    /* request is borrowed. It finishes the call, or keeps it and sets grpc_call_on_abandon.
     * It must not free the server. */
    void (*handle)(void *context, struct grpc_call *call, const void *request);
};

/* Takes ownership of the listening socket, Unix or TCP. `methods` ends with a zeroed one. */
struct grpc_server *grpc_server_new(struct event_base *loop, int fd,
                                    const struct grpc_method *methods, void *context);

/* Abandons the calls that are open. */
void grpc_server_free(struct grpc_server *server);

/* Our streams carry whole states, so a message that has not begun to leave is replaced. */
void grpc_call_send(struct grpc_call *call, const ProtobufCMessage *message);

/* The call must not be used afterwards. text may be NULL. */
void grpc_call_finish(struct grpc_call *call, enum grpc_code code, const char *text);

/* Sends the message and finishes. */
void grpc_call_reply(struct grpc_call *call, const ProtobufCMessage *message);

/* Called instead of a finish if the client goes away or its deadline passes. */
void grpc_call_on_abandon(struct grpc_call *call,
                          void (*abandoned)(void *context, struct grpc_call *call), void *context);
