/* Keeps an identity current: rereads rotated files and reruns the exec plugin. */
#pragma once

#include "common/kube/identity.h"

struct event_base;
struct credentials;

/* Borrows config. `settled` is called when a plugin has finished. NULL on failure. */
struct credentials *credentials_new(struct event_base *loop, const struct kube_config *config,
                                    void (*settled)(void *context), void *context,
                                    struct error *err);
void credentials_free(struct credentials *credentials);

/* The identity, borrowed until the loop runs again. NULL with *ret_problem set if there is none,
 * and NULL alone while a plugin runs. */
const struct identity *credentials_current(struct credentials *credentials,
                                           const char **ret_problem);

/* The API server has refused the identity. */
void credentials_invalidate(struct credentials *credentials);
