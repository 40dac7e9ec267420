/* The scheduler's rules for whether a Pod may go to a node. A rule that is malformed lets it pass,
 * so that the API server gets to name the fault. */
#pragma once

#include "common/model/node.h"

/* By nodeSelector and nodeName. */
bool scheduling_selects(const struct json *pod_spec, const struct node *node);

/* By the required node affinity. */
bool scheduling_has_affinity(const struct json *pod_spec, const struct node *node);

/* The first of the node's taints that keeps the Pod off it, or NULL. */
const struct json *scheduling_find_taint(const struct json *pod_spec, const struct node *node);

/* As kubectl writes it: "key=value:NoSchedule". The caller owns the result. */
char *scheduling_describe_taint(const struct json *taint);
