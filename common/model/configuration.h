#pragma once

#include "common/kube/object.h"
#include "common/model/akri_finalizers.h"
#include "common/model/condition.h"
#include "common/model/probe.h"
#include "common/model/stranded_pod.h"

#define MAX_CAPACITY 1000
#define MAX_MISSING_LISTED 50

/* A Pod, Job or Service spec, kept as the user wrote it. */
struct template_spec {
    struct json *spec; /* NULL if the Configuration has none */
    char *hash;
};

/* A device that should be there. In a list, its strings share one allocation. */
struct missing_device {
    const char *id;
    const char *message;
    const char *node; /* the one that had it, if it is unshared; else "" */
    int64_t since_ms;
};

struct configuration_status {
    int64_t observed_generation;
    int64_t instances;
    int64_t ready_instances;
    char *ready_devices; /* "7/8" */
    struct missing_device *missing;
    size_t missing_count;
    struct stranded_pods stranded;
    struct conditions conditions;
};

struct rollout_settings {
    int64_t max_unavailable;
    bool is_percentage;
    int64_t min_ready_ms;
};

struct configuration {
    struct object object;
    struct akri_finalizers *akri_finalizers;
    char *spec_fingerprint; /* after etcd was restored, a generation can recur with another spec */
    char *handler_name;
    char *discovery_details;
    struct json *discovery_properties; /* as written; may be NULL */
    int64_t capacity;
    bool uses_dra;
    struct strlist claim_namespaces; /* beside its own; "*" stands for all */
    int64_t expected_devices;
    struct strmap instance_labels; /* as written, with each $(KEY) */
    int64_t grace_ms;              /* -1: the controller's default */
    struct strmap node_selector;
    struct strmap broker_properties;
    char *broker_properties_fingerprint;
    struct probes probes;

    struct template_spec pod;
    struct template_spec job;
    struct template_spec instance_service;
    struct template_spec configuration_service;
    int64_t replicas; /* how many broker Pods a device gets at most; never above the capacity */
    bool has_replicas;
    struct strmap broker_labels;
    struct strmap broker_annotations;
    struct rollout_settings rollout;
    char *rebalance; /* the annotation that asks for one, or NULL */

    bool evicts_on_loss;
    bool evicts_on_change;

    /* What the CRD would refuse, in an object that was stored before it; NULL if nothing. */
    char *capacity_problem;
    char *broker_problem;

    struct configuration_status status;
};

extern const struct resource configuration_resource;

/* Why no device can be reported for it; NULL if that is possible. The caller owns the result. */
char *configuration_problem(const struct configuration *configuration);

bool configuration_admits_namespace(const struct configuration *configuration,
                                    const char *namespace);
bool configuration_wants_brokers(const struct configuration *configuration);
/* The hash of its Pod's or Job's spec. NULL if it has neither. */
const char *configuration_broker_hash(const struct configuration *configuration);

/* That of its broker Pods, or of its Job's. NULL if it has neither. */
const struct json *configuration_pod_spec(const struct configuration *configuration);

/* False if only the status or the metadata differs. Either may be NULL. */
bool configuration_spec_changed(const struct configuration *old, const struct configuration *new);

void configuration_status_done(struct configuration_status *status);

/* Copies the device. */
void configuration_status_add_missing(struct configuration_status *status,
                                      struct missing_device device);
const struct missing_device *configuration_status_missing(const struct configuration_status *status,
                                                          const char *id);

/* Observed generations of conditions do not count. */
bool configuration_status_says_the_same(const struct configuration_status *a,
                                        const struct configuration_status *b);

/* For a merge patch. */
struct json *configuration_status_to_json(const struct configuration_status *status);
