/* gRPC's framing and header values. No I/O. */
#pragma once

#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>

#include "common/base/buffer.h"
#include "common/base/error.h"

#define GRPC_CONTENT_TYPE "application/grpc"

enum grpc_code {
    GRPC_OK = 0,
    GRPC_UNKNOWN = 2,
    GRPC_INVALID_ARGUMENT = 3,
    GRPC_DEADLINE_EXCEEDED = 4,
    GRPC_RESOURCE_EXHAUSTED = 8,
    GRPC_FAILED_PRECONDITION = 9,
    GRPC_UNIMPLEMENTED = 12,
    GRPC_INTERNAL = 13,
    GRPC_UNAVAILABLE = 14,
};

#define cleanup_message CLEANUP(grpc_message_free_indirect)

void grpc_message_free_indirect(ProtobufCMessage **message);

/* Appends the message with its prefix. */
void grpc_frame(const ProtobufCMessage *message, struct buffer *frames);

/* Takes the first message out of `received`. With GRPC_OK, *ret is the caller's, or NULL if the
 * message has not all come. */
enum grpc_code grpc_unframe(struct buffer *received, const ProtobufCMessageDescriptor *type,
                            ProtobufCMessage **ret, struct error *err);

/* A grpc-timeout header; NEVER_MS if it is malformed. */
int64_t grpc_parse_timeout(const char *text);

/* For grpc-message. The caller owns the results. */
char *grpc_encode_text(const char *text);
char *grpc_decode_text(const char *encoded);
