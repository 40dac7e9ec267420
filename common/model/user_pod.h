/* What matters of a user's own Pod that asks for a device. Pure. */
#pragma once

#include "common/json/json.h"

/* Adds the resources under akri.sh/ that the Pod asks for. */
void pod_list_resources(const struct json *pod, struct strlist *ret);
/* Adds the names of its ResourceClaims, as far as they exist. */
void pod_list_claims(const struct json *pod, struct strlist *ret);
/* Whether it has ended, or is terminating. */
bool pod_is_ending(const struct json *pod);
bool pod_is_broker(const struct json *pod);
/* Whether a controller would make another in its place. */
bool pod_is_replaceable(const struct json *pod);
