#include "common/model/configuration.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/json/writer.h"
#include "common/model/names.h"

/* Longer than a broker lives that fails on its first use of the device. */
#define DEFAULT_MIN_READY_SECONDS 10

static void read_template(const struct json *spec, struct template_spec *ret)
{
    if (!json_is(spec, JSON_OBJECT))
        return;

    ret->spec = json_copy(spec);
    ret->hash = json_fingerprint(spec);
}

static void template_done(struct template_spec *template)
{
    json_free(template->spec);
    free(template->hash);
}

/* Many annotations act only at a Pod's creation, so they count as its spec, and so does asking for
 * the device by a claim. With neither, the hash is that of the spec alone, as brokers carry it. */
static void read_broker_template(const struct json *spec, const struct json *annotations,
                                 bool uses_dra, struct template_spec *ret)
{
    read_template(spec, ret);
    if (!ret->spec || !(json_first(annotations) || uses_dra))
        return;

    cleanup_json struct json *parts = json_new(JSON_ARRAY);

    json_append(parts, json_copy(spec));
    if (json_first(annotations))
        json_append(parts, json_copy(annotations));
    if (uses_dra)
        json_append(parts, json_new_string("DRA"));
    free(ret->hash);
    ret->hash = json_fingerprint(parts);
}

static void read_broker_spec(const struct json *broker, struct configuration *configuration)
{
    const struct json *annotations = json_at(broker, "metadata", "annotations");
    int64_t replicas = json_int(json_get(broker, "replicas"), -1);

    read_broker_template(json_get(broker, "brokerPodSpec"), annotations, configuration->uses_dra,
                         &configuration->pod);
    read_broker_template(json_get(broker, "brokerJobSpec"), annotations, configuration->uses_dra,
                         &configuration->job);
    json_to_strmap(json_at(broker, "metadata", "labels"), &configuration->broker_labels);
    json_to_strmap(annotations, &configuration->broker_annotations);
    configuration->has_replicas = replicas >= 0;
    configuration->replicas =
        replicas >= 0 ? MIN(replicas, configuration->capacity) : configuration->capacity;
}

static struct rollout_settings read_rollout(const struct json *rollout)
{
    const char *written = text_or(json_text_at(rollout, "maxUnavailable"), "1");
    cleanup_free char *number = xstrndup(written, strcspn(written, "%"));
    int64_t seconds = json_int(json_get(rollout, "minReadySeconds"), DEFAULT_MIN_READY_SECONDS);
    struct rollout_settings settings = {
        .max_unavailable = 1,
        .is_percentage = strchr(written, '%') != NULL,
        .min_ready_ms = MIN(MAX(seconds, 0), INT32_MAX) * SECOND_MS,
    };

    text_to_int(number, &settings.max_unavailable);
    return settings;
}

static void read_spec(const struct json *spec, struct configuration *configuration)
{
    const struct json *handler = json_get(spec, "discoveryHandler");
    int64_t grace_seconds = json_int(json_get(spec, "gracePeriodSeconds"), -1);

    configuration->spec_fingerprint = json_fingerprint(spec);
    configuration->handler_name = xstrdup(text_or(json_text_at(handler, "name"), ""));
    configuration->discovery_details =
        xstrdup(text_or(json_text_at(handler, "discoveryDetails"), ""));
    configuration->discovery_properties = json_copy(json_get(handler, "discoveryProperties"));
    configuration->capacity = json_int(json_get(spec, "capacity"), 1);
    configuration->uses_dra = text_equal(json_text_at(spec, "allocation"), "DRA");
    json_to_strlist(json_get(spec, "claimNamespaces"), &configuration->claim_namespaces);
    configuration->grace_ms = grace_seconds < 0 ? -1 : MIN(grace_seconds, INT32_MAX) * SECOND_MS;
    configuration->expected_devices = MAX(json_int(json_get(spec, "expectedDevices"), 0), 0);
    json_to_strmap(json_get(spec, "instanceLabels"), &configuration->instance_labels);
    json_to_strmap(json_get(spec, "nodeSelector"), &configuration->node_selector);
    json_to_strmap(json_get(spec, "brokerProperties"), &configuration->broker_properties);
    probes_from_json(json_get(spec, "probes"), &configuration->probes);

    cleanup_json struct json *properties = json_from_strmap(&configuration->broker_properties);
    configuration->broker_properties_fingerprint = json_fingerprint(properties);

    configuration->evicts_on_loss =
        text_equal(json_text_at(spec, "workloads", "onDeviceLost"), "Evict");
    configuration->evicts_on_change =
        text_equal(json_text_at(spec, "workloads", "onDeviceChanged"), "Evict");
    configuration->rollout = read_rollout(json_get(spec, "rollout"));
    read_broker_spec(json_get(spec, "brokerSpec"), configuration);
    read_template(json_get(spec, "instanceServiceSpec"), &configuration->instance_service);
    read_template(json_get(spec, "configurationServiceSpec"),
                  &configuration->configuration_service);

    if (configuration->capacity < 0 || configuration->capacity > MAX_CAPACITY)
        configuration->capacity_problem =
            xasprintf("spec.capacity is %" PRId64 ", outside the limit of 0 to %d",
                      configuration->capacity, MAX_CAPACITY);
    if (configuration->pod.spec && configuration->job.spec)
        configuration->broker_problem =
            xstrdup("spec.brokerSpec has both brokerPodSpec and brokerJobSpec; keep one");
}

static void read_status(const struct json *value, struct configuration_status *status)
{
    status->observed_generation = json_int(json_get(value, "observedGeneration"), 0);
    status->instances = json_int(json_get(value, "instances"), -1);
    status->ready_instances = json_int(json_get(value, "readyInstances"), -1);
    status->ready_devices = xstrdup_or_null(json_text_at(value, "readyDevices"));
    conditions_from_json(json_get(value, "conditions"), &status->conditions);
    stranded_pods_from_json(json_get(value, "strandedPods"), &status->stranded);

    JSON_FOREACH(row, json_get(value, "missingDevices")) {
        struct missing_device device = {
            .id = text_or(json_text_at(row, "id"), ""),
            .message = text_or(json_text_at(row, "message"), ""),
            .node = text_or(json_text_at(row, "node"), ""),
            .since_ms = timestamp_parse(json_text_at(row, "since")),
        };

        configuration_status_add_missing(status, device);
    }
}

static struct object *parse(const struct json *value)
{
    struct configuration *configuration = NEW(struct configuration);

    object_init(&configuration->object, value);
    configuration->akri_finalizers = akri_finalizers_read(value);
    configuration->rebalance =
        xstrdup_or_null(json_text_at(value, "metadata", "annotations", ANNOTATION_REBALANCE));
    read_spec(json_get(value, "spec"), configuration);
    read_status(json_get(value, "status"), &configuration->status);
    return &configuration->object;
}

static void configuration_free(struct object *object)
{
    struct configuration *configuration = (struct configuration *)object;

    object_done(object);
    akri_finalizers_free(configuration->akri_finalizers);
    free(configuration->spec_fingerprint);
    free(configuration->handler_name);
    free(configuration->discovery_details);
    json_free(configuration->discovery_properties);
    strmap_done(&configuration->node_selector);
    strmap_done(&configuration->broker_properties);
    free(configuration->broker_properties_fingerprint);
    probes_done(&configuration->probes);
    template_done(&configuration->pod);
    template_done(&configuration->job);
    template_done(&configuration->instance_service);
    template_done(&configuration->configuration_service);
    strmap_done(&configuration->broker_labels);
    strmap_done(&configuration->broker_annotations);
    free(configuration->rebalance);
    strlist_done(&configuration->claim_namespaces);
    free(configuration->capacity_problem);
    free(configuration->broker_problem);
    strmap_done(&configuration->instance_labels);
    configuration_status_done(&configuration->status);
    free(configuration);
}

const struct resource configuration_resource = {
    .api_version = "akri.sh/v0",
    .kind = "Configuration",
    .plural = "configurations",
    .parse = parse,
    .free = configuration_free,
    .is_custom = true,
};

char *configuration_problem(const struct configuration *configuration)
{
    if (configuration->object.excess)
        return xasprintf("the Configuration cannot be read: %s", configuration->object.excess);
    return xstrdup_or_null(configuration->capacity_problem);
}

bool configuration_admits_namespace(const struct configuration *configuration,
                                    const char *namespace)
{
    return text_equal(namespace, configuration->object.namespace) ||
           strlist_contains(&configuration->claim_namespaces, namespace) ||
           strlist_contains(&configuration->claim_namespaces, "*");
}

bool configuration_wants_brokers(const struct configuration *configuration)
{
    return (configuration->pod.spec || configuration->job.spec) && configuration->replicas != 0;
}

const char *configuration_broker_hash(const struct configuration *configuration)
{
    return configuration->pod.spec ? configuration->pod.hash : configuration->job.hash;
}

const struct json *configuration_pod_spec(const struct configuration *configuration)
{
    if (configuration->pod.spec)
        return configuration->pod.spec;
    return json_at(configuration->job.spec, "template", "spec");
}

bool configuration_spec_changed(const struct configuration *old, const struct configuration *new)
{
    return !old || !new || old->object.generation != new->object.generation ||
           old->object.terminating != new->object.terminating ||
           !text_equal(old->spec_fingerprint, new->spec_fingerprint);
}

void configuration_status_done(struct configuration_status *status)
{
    for (size_t i = 0; i < status->missing_count; i++)
        free((char *)status->missing[i].id);
    free(status->missing);
    free(status->ready_devices);
    stranded_pods_done(&status->stranded);
    conditions_done(&status->conditions);
}

void configuration_status_add_missing(struct configuration_status *status,
                                      struct missing_device device)
{
    TEXT_PACK(&device.id, &device.message, &device.node);
    *ARRAY_APPEND(status->missing, status->missing_count) = device;
}

const struct missing_device *configuration_status_missing(const struct configuration_status *status,
                                                          const char *id)
{
    for (size_t i = 0; i < status->missing_count; i++) {
        if (device_ids_agree(status->missing[i].id, id))
            return &status->missing[i];
    }
    return NULL;
}

bool configuration_status_says_the_same(const struct configuration_status *a,
                                        const struct configuration_status *b)
{
    if (a->observed_generation != b->observed_generation || a->instances != b->instances ||
        a->ready_instances != b->ready_instances || a->missing_count != b->missing_count ||
        !text_equal(a->ready_devices, b->ready_devices) ||
        !stranded_pods_equal(&a->stranded, &b->stranded))
        return false;

    for (size_t i = 0; i < a->missing_count; i++) {
        const struct missing_device *left = &a->missing[i];
        const struct missing_device *right = &b->missing[i];

        if (left->since_ms != right->since_ms || !text_equal(left->id, right->id) ||
            !text_equal(left->message, right->message) || !text_equal(left->node, right->node))
            return false;
    }
    return conditions_say_the_same(&a->conditions, &b->conditions);
}

struct json *configuration_status_to_json(const struct configuration_status *status)
{
    struct json *value = json_new(JSON_OBJECT);
    struct json *rows = json_new(status->missing_count > 0 ? JSON_ARRAY : JSON_NULL);

    for (size_t i = 0; i < status->missing_count; i++) {
        const struct missing_device *device = &status->missing[i];
        struct json *row = json_append(rows, json_new(JSON_OBJECT));

        json_set_string(row, "id", device->id);
        json_set_string(row, "message", device->message);
        json_set_string(row, "node", text_or(device->node, NULL));
        json_set_time(row, "since", device->since_ms);
    }

    json_set_int(value, "observedGeneration", status->observed_generation);
    json_set_int(value, "instances", status->instances);
    json_set_int(value, "readyInstances", status->ready_instances);
    json_set_string(value, "readyDevices", status->ready_devices);
    json_set(value, "missingDevices", rows);
    json_set(value, "strandedPods", stranded_pods_to_json(&status->stranded));
    json_set(value, "conditions", conditions_to_json(&status->conditions));
    return value;
}
