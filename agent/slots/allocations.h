/* Allocate calls that wait for their claims to be recorded. */
#pragma once

#include "agent/grpc/server.h"
#include "agent/proto/device_plugin.pb-c.h"
#include "agent/slots/slots.h"

struct allocations *allocations_new(struct kubelet *kubelet);

/* After the servers, which abandon their calls. */
void allocations_free(struct allocations *allocations);

/* The keys are as for kubelet_device_set. */
void allocations_begin(struct allocations *allocations, const char *configuration_key,
                       const char *instance_key, struct grpc_call *call,
                       const V1beta1__AllocateRequest *request);

/* A ledger or an Instance has changed. */
void allocations_review(struct allocations *allocations);
