/* Which Pods use which device ids, by the kubelet's pod-resources API. The kubelet never tells a
 * plugin that a Pod has gone, so this must be asked every few seconds while the node holds a slot.
 */
#pragma once

#include "agent/slots/holders.h"
#include "common/net/dialer.h"

struct pod_resources;

/* Asks at once. `listed` follows each answer, and each failure to get one. */
struct pod_resources *pod_resources_new(struct dialer *dialer, const char *kubelet_directory,
                                        void (*listed)(void *context), void *context);
void pod_resources_free(struct pod_resources *pod_resources);

/* Asks again after a few seconds, or after this time if that is sooner. */
void pod_resources_ask_within(struct pod_resources *pod_resources, int64_t delay_ms);

/* The last answer; empty while there is a problem. */
const struct holders *pod_resources_holders(const struct pod_resources *pod_resources);

/* Why no slot can be freed; NULL if they can. */
const char *pod_resources_problem(const struct pod_resources *pod_resources);
