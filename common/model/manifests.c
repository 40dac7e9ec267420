#include "common/model/manifests.h"

#include "common/base/text.h"
#include "common/model/broker.h"
#include "common/model/broker_claim.h"
#include "common/model/names.h"

#define MESSAGE_POLICY "terminationMessagePolicy"

char *broker_pod_name(const struct instance *instance, const char *node)
{
    return name_of_broker_pod(instance->object.name, instance->shared ? node : NULL);
}

static void label_with_name(struct json *manifest, const char *key, const char *name)
{
    cleanup_free char *value = name_as_label_value(name);

    manifest_set_label(manifest, key, value);
}

static void label_as_broker(struct json *manifest, const struct configuration *configuration,
                            const struct instance *instance)
{
    manifest_set_label(manifest, LABEL_CONTROLLER, LABEL_CONTROLLER_VALUE);
    label_with_name(manifest, LABEL_CONFIGURATION, configuration->object.name);
    label_with_name(manifest, LABEL_INSTANCE, instance->object.name);
}

static void add_users_annotations(struct json *manifest, const struct configuration *configuration)
{
    const struct strmap *annotations = &configuration->broker_annotations;

    for (size_t i = 0; i < annotations->count; i++)
        manifest_set_annotation(manifest, annotations->entries[i].key,
                                annotations->entries[i].value);
}

static void annotate_as_broker(struct json *manifest, const struct configuration *configuration,
                               const struct instance *instance)
{
    add_users_annotations(manifest, configuration);
    manifest_set_annotation(manifest, ANNOTATION_DEVICE_REVISION, instance->device_revision);
    manifest_set_annotation(manifest, ANNOTATION_BROKER_PROPERTIES,
                            configuration->broker_properties_fingerprint);
}

static struct json *owned_manifest(enum broker_kind kind, const char *name,
                                   const struct resource *owner_resource,
                                   const struct object *owner, const struct template_spec *template)
{
    struct json *manifest = manifest_new(&broker_resources[kind], owner->namespace, name);
    struct json *reference = owner_reference_new(owner_resource, owner);

    json_set_boolean(reference, "blockOwnerDeletion", true);
    manifest_add_owner(manifest, reference);
    label_with_name(manifest, LABEL_APP, name);
    manifest_set_label(manifest, LABEL_CONTROLLER, LABEL_CONTROLLER_VALUE);
    manifest_set_annotation(manifest, ANNOTATION_SPEC_HASH, template->hash);
    json_set(manifest, "spec", json_copy(template->spec));
    return manifest;
}

static void fill_placeholder(struct json *quantities, const char *resource)
{
    const struct json *quantity = json_get(quantities, PLACEHOLDER);

    if (!quantity)
        return;

    json_set(quantities, resource, json_copy(quantity));
    json_remove(quantities, PLACEHOLDER);
}

/* Without it, the kubelet keeps nothing of what a crashing container has printed. */
static void keep_last_words(struct json *container)
{
    if (json_is(container, JSON_OBJECT) && json_is_absent(json_get(container, MESSAGE_POLICY)))
        json_set_string(container, MESSAGE_POLICY, "FallbackToLogsOnError");
}

static void complete_containers(struct json *pod_spec, const struct configuration *configuration,
                                const struct instance *instance)
{
    static const char *const lists[] = { "initContainers", "containers" };
    cleanup_free char *resource = name_of_resource(instance->object.name);

    broker_claim_fill_in(pod_spec, configuration, instance);
    for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
        JSON_FOREACH(container, json_get(pod_spec, lists[i])) {
            fill_placeholder(json_at(container, "resources", "limits"), resource);
            fill_placeholder(json_at(container, "resources", "requests"), resource);
            keep_last_words(container);
        }
    }
}

static struct json *node_requirement(const char *relation, const char *node)
{
    struct json *requirement = json_new(JSON_OBJECT);

    json_set_string(requirement, "key", "metadata.name");
    json_set_string(requirement, "operator", relation);
    json_append(json_ensure(requirement, "values", JSON_ARRAY), json_new_string(node));
    return requirement;
}

/* Terms are ORed and their parts are ANDed, so it goes into each term. */
static void require_node(struct json *pod_spec, const char *relation, const char *node)
{
    struct json *affinity = json_ensure(pod_spec, "affinity", JSON_OBJECT);
    struct json *node_affinity = json_ensure(affinity, "nodeAffinity", JSON_OBJECT);
    struct json *required =
        json_ensure(node_affinity, "requiredDuringSchedulingIgnoredDuringExecution", JSON_OBJECT);
    struct json *terms = json_ensure(required, "nodeSelectorTerms", JSON_ARRAY);

    if (terms && !json_first(terms))
        json_append(terms, json_new(JSON_OBJECT));

    JSON_FOREACH(term, terms) {
        struct json *fields = json_ensure(term, "matchFields", JSON_ARRAY);
        if (fields)
            json_append(fields, node_requirement(relation, node));
    }
}

struct json *manifest_of_pod(const struct configuration *configuration,
                             const struct instance *instance, const char *node)
{
    cleanup_free char *name = broker_pod_name(instance, node);
    struct json *pod = owned_manifest(BROKER_POD, name, &instance_resource, &instance->object,
                                      &configuration->pod);

    label_as_broker(pod, configuration, instance);
    label_with_name(pod, LABEL_TARGET_NODE, node);
    manifest_set_annotation(pod, ANNOTATION_NODE, node);
    annotate_as_broker(pod, configuration, instance);
    complete_containers(json_get(pod, "spec"), configuration, instance);
    require_node(json_get(pod, "spec"), "In", node);
    return pod;
}

struct json *manifest_of_dry_run(const struct configuration *configuration,
                                 const struct instance *instance)
{
    const struct json *job_pod = json_at(configuration->job.spec, "template", "metadata");
    struct json *pod =
        manifest_new(&broker_resources[BROKER_POD], instance->object.namespace, NULL);
    struct json *metadata = json_get(pod, "metadata");

    JSON_FOREACH(field, json_is(job_pod, JSON_OBJECT) ? job_pod : NULL)
        json_set(metadata, field->key, json_copy(field));
    json_set_string(metadata, "generateName", "vigla-dry-run-");
    manifest_add_owner(pod, owner_reference_new(&instance_resource, &instance->object));
    label_as_broker(pod, configuration, instance);
    add_users_annotations(pod, configuration);
    for (size_t i = 0; i < configuration->broker_labels.count; i++)
        manifest_set_label(pod, configuration->broker_labels.entries[i].key,
                           configuration->broker_labels.entries[i].value);
    json_set(pod, "spec", json_copy(configuration_pod_spec(configuration)));
    complete_containers(json_get(pod, "spec"), configuration, instance);
    return pod;
}

struct json *manifest_of_job(const struct configuration *configuration,
                             const struct instance *instance, const char *name,
                             const struct strlist *avoided_nodes)
{
    struct json *job = owned_manifest(BROKER_JOB, name, &instance_resource, &instance->object,
                                      &configuration->job);
    struct json *spec = json_get(job, "spec");
    struct json *template = json_ensure(spec, "template", JSON_OBJECT);

    label_as_broker(job, configuration, instance);
    annotate_as_broker(job, configuration, instance);
    label_as_broker(template, configuration, instance);
    add_users_annotations(template, configuration);
    complete_containers(json_get(template, "spec"), configuration, instance);

    cleanup_free char *avoided = strlist_join(avoided_nodes, ",");
    manifest_set_annotation(job, ANNOTATION_AVOIDED_NODES, text_or(avoided, NULL));
    for (size_t i = 0; i < avoided_nodes->count; i++)
        require_node(json_get(template, "spec"), "NotIn", avoided_nodes->items[i]);

    /* The finished Job is our only record that it ran. Without it, it would run again and again. */
    json_remove(spec, "ttlSecondsAfterFinished");
    return job;
}

static void select_brokers(struct json *service, const char *label, const char *owner_name)
{
    struct json *selector = json_ensure(json_get(service, "spec"), "selector", JSON_OBJECT);
    cleanup_free char *value = name_as_label_value(owner_name);

    manifest_set_label(service, label, value);
    if (selector) {
        json_set_string(selector, LABEL_CONTROLLER, LABEL_CONTROLLER_VALUE);
        json_set_string(selector, label, value);
    }
}

struct json *manifest_of_instance_service(const struct configuration *configuration,
                                          const struct instance *instance)
{
    cleanup_free char *name = name_of_instance_service(instance->object.name);
    struct json *service = owned_manifest(BROKER_SERVICE, name, &instance_resource,
                                          &instance->object, &configuration->instance_service);

    select_brokers(service, LABEL_INSTANCE, instance->object.name);
    return service;
}

struct json *manifest_of_configuration_service(const struct configuration *configuration)
{
    cleanup_free char *name = name_of_configuration_service(configuration->object.name);
    struct json *service =
        owned_manifest(BROKER_SERVICE, name, &configuration_resource, &configuration->object,
                       &configuration->configuration_service);

    select_brokers(service, LABEL_CONFIGURATION, configuration->object.name);
    return service;
}
