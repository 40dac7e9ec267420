#pragma once

#include "common/kube/object.h"
#include "common/model/maintenance.h"

struct node {
    struct object object;
    struct strmap labels;
    struct json *taints; /* as written; may be NULL */
    char *runtime;       /* "containerd://1.7.24"; NULL if it is not known */
    bool ready;
    bool has_kubelet; /* one has reported its version */
    bool cordoned;    /* by kubectl cordon */
    struct maintenance maintenance;

    /* Changes with whatever bears on scheduling, and not with a heartbeat. */
    char *fingerprint;
};

extern const struct resource node_resource;

/* In what bears on scheduling. Either may be NULL. */
bool node_has_changed(const struct node *old, const struct node *new);

/* For brokers, kubectl cordon counts too. */
enum maintenance_state node_broker_state(const struct node *node);
