/* Dynamic Resource Allocation: its names, its objects, and what a node needs for it. Pure.
 *
 * An Instance is the pool "<namespace>/<instance>", and its slots are the devices "slot-0" and up.
 */
#pragma once

#include "common/kube/object.h"

#define DRA_DRIVER "devices.vigla"
#define DRA_API "resource.k8s.io/v1"

#define ATTRIBUTE_DEVICE_ID "deviceId"
#define MAX_ATTRIBUTES 32
#define MAX_ATTRIBUTE_NAME_BYTES 32
#define MAX_ATTRIBUTE_VALUE_BYTES 64

/* What the controller publishes carries this label, and notes whose it is. */
#define LABEL_MANAGED_BY "app.kubernetes.io/managed-by"
#define LABEL_MANAGED_BY_VALUE "vigla"
#define ANNOTATION_CONFIGURATION "vigla/configuration"

/* A DeviceClass, ResourceSlice or ResourceClaimTemplate of ours. */
struct published {
    struct object object;
    char *configuration_key;
    char *instance_key; /* NULL for a class */
    char *owner_uid;    /* of a template */
    char *fingerprint;  /* of a slice: of all that its pool was made from */
    int64_t pool_generation;
};

extern const struct resource device_class_resource;
extern const struct resource slice_resource;
extern const struct resource claim_template_resource;
/* Never cached. */
extern const struct resource claim_resource;

/* How publishing fares for one Instance or Configuration. The strings are borrowed. */
struct dra_standing {
    bool is_known;       /* the API server has said whether it has DRA */
    const char *problem; /* why DRA cannot be used, or NULL */
    const char *refusal; /* of a write that is still needed, or NULL */
    bool lacks_template; /* that its brokers need */
};

/* One device that a claim has been given. Borrowed from the claim. */
struct claimed_device {
    const char *request;
    const char *pool;
    int64_t slot; /* -1 if it names none */
    bool is_for_admin;
};

enum cdi_support {
    CDI_PRESENT,
    CDI_IF_ENABLED,
    CDI_ABSENT,
    CDI_UNKNOWN,
};

/* The caller owns these three results. */
char *dra_class_name(const struct object *configuration);
char *dra_device_name(int64_t slot);
char *dra_shortened_id(const char *id);

bool dra_is_attribute_name(const char *name);

/* Those of our driver. The caller frees the array. */
struct claimed_device *claim_devices(const struct json *claim, size_t *ret_count);

/* By a Node's containerRuntimeVersion, which may be NULL. */
enum cdi_support runtime_cdi_support(const char *runtime);
