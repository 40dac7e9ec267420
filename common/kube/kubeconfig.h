#pragma once

#include "common/base/error.h"
#include "common/kube/config_fields.h"

/* Fills *ret from kubeconfig files. The first file that has a `current-context`, or an entry of
 * some name, decides it. context may be NULL. */
int kubeconfig_read(const struct strlist *paths, const char *context, struct kube_config *ret,
                    struct error *err);
