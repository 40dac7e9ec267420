/* Labels, annotations and derived names. Objects in clusters carry them, so none may ever change.
 * The caller owns every result. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Akri's labels on broker resources. */
#define LABEL_APP "app"
#define LABEL_CONTROLLER "controller"
#define LABEL_CONTROLLER_VALUE "akri.sh"
#define LABEL_CONFIGURATION "akri.sh/configuration"
#define LABEL_INSTANCE "akri.sh/instance"
#define LABEL_TARGET_NODE "akri.sh/target-node"

/* On an Instance, one per member, so that an agent can watch only its own Instances. */
#define LABEL_MEMBER_PREFIX "node.vigla/"

#define ANNOTATION_DEVICE_IDENTITY "vigla/device-identity"
#define ANNOTATION_DEVICE_REVISION "vigla/device-revision"
#define ANNOTATION_CONFIGURATION_GENERATION "vigla/configuration-generation"
#define ANNOTATION_LABEL_KEYS "vigla/label-keys"
#define ANNOTATION_SPEC_HASH "vigla/spec-hash"
#define ANNOTATION_NODE "vigla/node"
#define ANNOTATION_AGENT_RECORD "vigla/agent"
#define ANNOTATION_AVOIDED_NODES "vigla/avoided-nodes"
#define ANNOTATION_STATE "vigla/state"
#define ANNOTATION_SCORE "vigla/score"
#define ANNOTATION_BROKER_PROPERTIES "vigla/broker-properties"
#define ANNOTATION_REBALANCE "vigla/rebalance"

#define RESOURCE_PREFIX "akri.sh/"
#define DEFAULT_NAMESPACE "vigla-system"
#define AGENT_LEASE_PREFIX "vigla-agent-"
#define CONTROLLER_LEASE "vigla-controller"

/* In both, node is NULL for a shared device. The short hash is Akri's six digits. The long one,
 * for a device whose short hash is taken, is the start of its identity. */
char *device_identity(const char *id, const char *node);
char *device_short_hash(const char *id, const char *node);
char *device_long_hash(const char *identity);

/* As in spec.deviceId: one printable line within a limit, and without a URL's login. */
char *device_id_as_stored(const char *id);

/* Equal, or one is an OPC UA URL to which the other adds the path that its server has advertised.
 */
bool device_ids_agree(const char *a, const char *b);

char *name_of_instance(const char *configuration, const char *hash);
char *name_of_cdi_device(const char *configuration, const char *hash);

/* node is NULL for an unshared device. */
char *name_of_broker_pod(const char *instance, const char *node);
char *name_of_broker_job(const char *instance, int64_t configuration_generation);
char *name_of_instance_service(const char *instance);
char *name_of_configuration_service(const char *configuration);

char *name_of_claim_template(const char *instance, const char *hash);
char *name_of_slice(const char *namespace, const char *instance, size_t number);

/* What a container asks for to get a slot of this Instance or Configuration. */
char *name_of_resource(const char *name);

char *name_of_agent_lease(const char *node);
char *name_of_member_label(const char *node);
char *name_as_label_value(const char *name);
