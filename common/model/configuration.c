#include "common/model/configuration.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/json/writer.h"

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
    configuration->grace_ms = grace_seconds < 0 ? -1 : MIN(grace_seconds, INT32_MAX) * SECOND_MS;
    json_to_strmap(json_get(spec, "nodeSelector"), &configuration->node_selector);
    json_to_strmap(json_get(spec, "brokerProperties"), &configuration->broker_properties);
    probes_from_json(json_get(spec, "probes"), &configuration->probes);

    cleanup_json struct json *properties = json_from_strmap(&configuration->broker_properties);
    configuration->broker_properties_fingerprint = json_fingerprint(properties);

    read_template(json_at(spec, "brokerSpec", "brokerPodSpec"), &configuration->pod);
    read_template(json_at(spec, "brokerSpec", "brokerJobSpec"), &configuration->job);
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

static struct object *parse(const struct json *value)
{
    struct configuration *configuration = NEW(struct configuration);
    const struct json *status = json_get(value, "status");

    object_init(&configuration->object, value);
    configuration->akri_finalizers = akri_finalizers_read(value);
    read_spec(json_get(value, "spec"), configuration);
    configuration->status.observed_generation = json_int(json_get(status, "observedGeneration"), 0);
    configuration->status.instances = json_int(json_get(status, "instances"), -1);
    configuration->status.ready_instances = json_int(json_get(status, "readyInstances"), -1);
    conditions_from_json(json_get(status, "conditions"), &configuration->status.conditions);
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
    free(configuration->capacity_problem);
    free(configuration->broker_problem);
    conditions_done(&configuration->status.conditions);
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

bool configuration_wants_brokers(const struct configuration *configuration)
{
    return (configuration->pod.spec || configuration->job.spec) && configuration->capacity != 0;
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

struct json *configuration_status_to_json(const struct configuration_status *status)
{
    struct json *value = json_new(JSON_OBJECT);

    json_set_int(value, "observedGeneration", status->observed_generation);
    json_set_int(value, "instances", status->instances);
    json_set_int(value, "readyInstances", status->ready_instances);
    json_set(value, "conditions", conditions_to_json(&status->conditions));
    return value;
}
