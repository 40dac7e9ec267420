/* Keeps one device plugin registered with the kubelet for each resource that this node has. */
#pragma once

#include "agent/slots/allocations.h"

struct plugins;

/* What it points to is borrowed. */
struct plugins_options {
    struct slots *slots;
    struct allocations *allocations;
    struct lease *lease;
    struct dialer *dialer;
    const char *directory;
};

/* Where the kubelet with this root takes device plugins. The caller owns the result. */
char *plugins_find_directory(const char *root);

struct plugins *plugins_new(const struct plugins_options *options);
void plugins_free(struct plugins *plugins);

/* NULL while there is a kubelet. The caller owns the result. */
char *plugins_kubelet_problem(const struct plugins *plugins);

/* Adds what keeps the Configuration's devices from Pods. */
void plugins_describe(const struct plugins *plugins, struct discovery_report *report);
