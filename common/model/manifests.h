/* The Pods, Jobs and Services that Vigla creates. The caller owns every result.
 * What is malformed in a user's spec is passed on, for the API server to name. */
#pragma once

#include "common/model/configuration.h"
#include "common/model/instance.h"

/* The name of the Instance's Pod on a node. */
char *broker_pod_name(const struct instance *instance, const char *node);

struct json *manifest_of_pod(const struct configuration *configuration,
                             const struct instance *instance, const char *node);
/* A Pod like the Configuration's brokers, under a name that is free. */
struct json *manifest_of_dry_run(const struct configuration *configuration,
                                 const struct instance *instance);
struct json *manifest_of_job(const struct configuration *configuration,
                             const struct instance *instance, const char *name,
                             const struct strlist *avoided_nodes);
struct json *manifest_of_instance_service(const struct configuration *configuration,
                                          const struct instance *instance);
struct json *manifest_of_configuration_service(const struct configuration *configuration);
