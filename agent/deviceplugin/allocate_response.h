/* Answers an Allocate whose slots are claimed: variables, device nodes and mounts. */
#pragma once

#include "agent/grpc/server.h"
#include "agent/slots/device_set.h"

/* One list of ids per container. Each id must have a claim, on a device that is seen. */
void allocate_response_send(struct grpc_call *call, const struct device_set *set,
                            const struct strlist *containers, size_t container_count);
