/* What a handler has found. */
#pragma once

#include "common/base/strmap.h"

struct device_node {
    char *host_path;
    char *container_path;
    char *permissions;
};

/* Owns all that it points to. */
struct device {
    char *id;
    struct strmap properties;
    struct device_node *nodes;
    size_t node_count;
};

/* Zeroed is empty. */
struct device_list {
    struct device *items;
    size_t count;
};

#define cleanup_device_list CLEANUP(device_list_done)

void device_done(struct device *device);
void device_add_node(struct device *device, const char *host_path, const char *container_path,
                     const char *permissions);

/* Changes whenever a container that was given the device would be given something else.
 * It is stored in annotations, so the method must never change. The caller owns the result. */
char *device_revision(const struct device *device);

void device_list_done(struct device_list *list);

/* The result is valid until the next addition. */
struct device *device_list_add(struct device_list *list, const char *id);
