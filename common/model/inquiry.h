/* An Inquiry: a question from the kubectl plugin to one node's agent, which answers in its status.
 * It goes through the API server so that the agent needs no port, and the plugin deletes it. */
#pragma once

#include "common/kube/object.h"

struct inquiry {
    struct object object;
    struct json *configuration; /* to try; NULL if it asks what is plugged in */
    bool includes_virtual;
    bool is_answered;
};

extern const struct resource inquiry_resource;
