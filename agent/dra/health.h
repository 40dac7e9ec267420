/* Streams the health of the devices that prepared claims hold. */
#pragma once

#include "agent/grpc/server.h"
#include "agent/slots/slots.h"

struct health_stream;

struct health_stream *health_stream_new(struct event_base *loop, const struct inventory *inventory,
                                        struct slots *slots);
/* After the server, which abandons the calls. */
void health_stream_free(struct health_stream *stream);
void health_stream_add(struct health_stream *stream, struct grpc_call *call);
