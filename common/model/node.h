#pragma once

#include "common/kube/object.h"

struct node {
    struct object object;
    struct strmap labels;
    bool ready;
    bool cordoned;

    /* Changes with whatever bears on scheduling, and not with a heartbeat. */
    char *fingerprint;
};

extern const struct resource node_resource;
