#pragma once

/* Lists the Pods that still hold a device. Kubernetes records only what they asked for. */

#include "cli/session.h"
#include "common/model/instance.h"

/* Adds a line for each Pod on the node that has the Instance's device, or any if that is NULL. */
int holders_find(struct session *session, const char *node, const struct instance *instance,
                 struct strlist *lines, struct error *err);

/* Adds the resources under akri.sh/ that the Pod asks for. */
void pod_list_resources(const struct json *pod, struct strlist *ret);
