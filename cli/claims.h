/* Reads ResourceClaims for the commands that tell of Pods. */
#pragma once

#include "cli/site.h"

/* The caller owns the result; NULL on failure. */
struct json *claim_read(struct session *session, const char *namespace, const char *name,
                        struct error *err);

/* Adds the keys of the Instances that the Pod's claims have been given. */
int claims_list_instances(struct session *session, const struct json *pod, struct strlist *ret,
                          struct error *err);

/* Adds the lines of `why`. The site should cover all namespaces. */
void claim_explain(struct session *session, const struct json *claim, struct site site,
                   struct strlist *lines);
