/* Finds the API server and our credentials, in a kubeconfig or inside a Pod. */
#pragma once

#include "common/base/error.h"
#include "common/json/json.h"
#include "common/kube/config_fields.h"

void kube_config_done(struct kube_config *config);

/* Reads `path`, else the files in KUBECONFIG, else the Pod's service account, else ~/.kube/config.
 * path and context may be NULL. Call kube_config_done on *ret even after a failure. */
int kube_config_load(const char *path, const char *context, struct kube_config *ret,
                     struct error *err);
