/* Answers the kubelet's NodePrepareResources and NodeUnprepareResources. */
#pragma once

#include "agent/dra/preparation.h"
#include "agent/grpc/server.h"
#include "agent/proto/dra.pb-c.h"

/* tools must outlive the call. */
void claim_calls_prepare(const struct preparation_tools *tools, struct grpc_call *call,
                         const Dra__Request *request);
void claim_calls_unprepare(const struct preparation_tools *tools, struct grpc_call *call,
                           const Dra__Request *request);
