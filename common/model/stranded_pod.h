/* A Configuration's status.strandedPods: users' Pods that hold a device which their node has lost.
 */
#pragma once

#include "common/json/json.h"

#define MAX_STRANDED_LISTED 50

/* In a list, its strings share one allocation. None is NULL. */
struct stranded_pod {
    const char *namespace;
    const char *name;
    const char *uid;
    const char *node;
    const char *instance;
    const char *device;
    bool was_removed; /* the device, from the Configuration's list */
    int64_t since_ms;
    int64_t grace_ends_ms;
};

/* Zeroed is empty. */
struct stranded_pods {
    struct stranded_pod *items;
    size_t count;
};

void stranded_pods_done(struct stranded_pods *pods);
/* Copies the row. */
void stranded_pods_add(struct stranded_pods *pods, struct stranded_pod pod);
bool stranded_pods_equal(const struct stranded_pods *a, const struct stranded_pods *b);
void stranded_pods_from_json(const struct json *list, struct stranded_pods *ret);
/* For a merge patch: no rows are null, which removes the list. */
struct json *stranded_pods_to_json(const struct stranded_pods *pods);
