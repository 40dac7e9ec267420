/* Keeps one plugin registered with the kubelet for each resource that this node has. */
#pragma once

#include "agent/slots/slots.h"

struct plugins *plugins_new(struct kubelet *kubelet);
void plugins_free(struct plugins *plugins);

/* Brings the resources of this Instance and of its Configuration up to date, soon. */
void plugins_review(struct plugins *plugins, const char *configuration_key,
                    const char *instance_key);

/* Nothing registers before this: slots that Pods already use must be claimed first. */
void plugins_open(struct plugins *plugins);

bool plugins_have_kubelet(const struct plugins *plugins);
void plugins_describe(const struct plugins *plugins, struct discovery_report *report);
