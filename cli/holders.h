/* Finds the Pods that still hold a device. */
#pragma once

#include "cli/session.h"
#include "common/model/instance.h"

struct holder {
    char *line;       /* that tells of it */
    struct json *pod; /* NULL if the line is only a remark */
    bool is_certain;  /* otherwise it holds some device of the Instance's Configuration */
};

/* Zeroed is empty. */
struct holder_list {
    struct holder *items;
    size_t count;
};

void holder_list_done(struct holder_list *holders);

/* Adds each Pod on the node that has the Instance's device, or any if that is NULL. */
int holders_find(struct session *session, const char *node, const struct instance *instance,
                 struct holder_list *ret, struct error *err);
