#pragma once

#include "common/kube/object.h"
#include "common/model/akri_finalizers.h"
#include "common/model/condition.h"
#include "common/model/probe.h"

#define MAX_CAPACITY 1000

/* A Pod, Job or Service spec, kept as the user wrote it. */
struct template_spec {
    struct json *spec; /* NULL if the Configuration has none */
    char *hash;
};

struct configuration_status {
    int64_t observed_generation;
    int64_t instances;
    int64_t ready_instances;
    struct conditions conditions;
};

struct configuration {
    struct object object;
    struct akri_finalizers *akri_finalizers;
    char *spec_fingerprint; /* after etcd was restored, a generation can recur with another spec */
    char *handler_name;
    char *discovery_details;
    struct json *discovery_properties; /* as written; may be NULL */
    int64_t capacity;
    int64_t grace_ms; /* -1: the controller's default */
    struct strmap node_selector;
    struct strmap broker_properties;
    char *broker_properties_fingerprint;
    struct probes probes;

    struct template_spec pod;
    struct template_spec job;
    struct template_spec instance_service;
    struct template_spec configuration_service;

    /* What the CRD would refuse, in an object that was stored before it; NULL if nothing. */
    char *capacity_problem;
    char *broker_problem;

    struct configuration_status status;
};

extern const struct resource configuration_resource;

/* Why no device can be reported for it; NULL if that is possible. The caller owns the result. */
char *configuration_problem(const struct configuration *configuration);

bool configuration_wants_brokers(const struct configuration *configuration);

/* That of its broker Pods, or of its Job's. NULL if it has neither. */
const struct json *configuration_pod_spec(const struct configuration *configuration);

/* False if only the status or the metadata differs. Either may be NULL. */
bool configuration_spec_changed(const struct configuration *old, const struct configuration *new);

struct json *configuration_status_to_json(const struct configuration_status *status);
