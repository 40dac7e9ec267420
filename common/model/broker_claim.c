#include "common/model/broker_claim.h"

#include "common/base/text.h"
#include "common/json/writer.h"
#include "common/model/dra.h"
#include "common/model/names.h"

#define CLAIM_IN_POD "vigla-device"

static const char *const container_lists[] = { "containers", "initContainers" };

static int64_t slots_asked_by(const struct json *container)
{
    const struct json *resources = json_get(container, "resources");
    const struct json *limit = json_at(resources, "limits", PLACEHOLDER);
    const struct json *asked = limit ? limit : json_at(resources, "requests", PLACEHOLDER);

    return asked ? json_int(asked, 1) : 0;
}

/* The number of slots, by the name of each request. As with a device plugin, each container has its
 * own, but for an init container that ends before the others start. */
static struct json *requests_of(const struct configuration *configuration)
{
    struct json *requests = json_new(JSON_OBJECT);

    for (size_t i = 0; configuration->uses_dra && i < ARRAY_LEN(container_lists); i++) {
        JSON_FOREACH(container,
                     json_get(configuration_pod_spec(configuration), container_lists[i])) {
            bool keeps_running = i == 0 || json_get(container, "restartPolicy");

            if (slots_asked_by(container) > 0 && (keeps_running || !json_first(requests)))
                json_set_int(requests, text_or(json_text_at(container, "name"), ""),
                             slots_asked_by(container));
        }
    }
    return requests;
}

char *broker_claim_template_name(const struct configuration *configuration,
                                 const struct instance *instance)
{
    cleanup_json struct json *requests = requests_of(configuration);
    cleanup_free char *hash = json_fingerprint(requests);

    return json_first(requests) ? name_of_claim_template(instance->object.name, hash) : NULL;
}

struct json *broker_claim_template(const struct configuration *configuration,
                                   const struct instance *instance)
{
    cleanup_free char *name = broker_claim_template_name(configuration, instance);

    if (!name)
        return NULL;

    cleanup_json struct json *requests = requests_of(configuration);
    cleanup_free char *class = dra_class_name(&configuration->object);
    cleanup_free char *attribute = name_as_label_value(instance->object.name);
    cleanup_free char *expression =
        xasprintf("device.attributes[\"" DRA_DRIVER "\"].instance == \"%s\"", attribute);
    struct json *template =
        manifest_new(&claim_template_resource, instance->object.namespace, name);
    struct json *claim_spec =
        json_ensure(json_ensure(template, "spec", JSON_OBJECT), "spec", JSON_OBJECT);
    struct json *list =
        json_ensure(json_ensure(claim_spec, "devices", JSON_OBJECT), "requests", JSON_ARRAY);

    manifest_set_label(template, LABEL_MANAGED_BY, LABEL_MANAGED_BY_VALUE);
    manifest_add_owner(template, owner_reference_new(&instance_resource, &instance->object));
    JSON_FOREACH(count, requests) {
        struct json *request = json_append(list, json_new(JSON_OBJECT));
        struct json *exactly = json_ensure(request, "exactly", JSON_OBJECT);
        struct json *selector =
            json_append(json_ensure(exactly, "selectors", JSON_ARRAY), json_new(JSON_OBJECT));

        json_set_string(request, "name", count->key);
        json_set_string(exactly, "deviceClassName", class);
        json_set_int(exactly, "count", json_int(count, 1));
        json_set_string(json_ensure(selector, "cel", JSON_OBJECT), "expression", expression);
    }
    return template;
}

static void fill_in_container(struct json *container, const struct json *requests)
{
    struct json *resources = json_get(container, "resources");
    const char *name = text_or(json_text_at(container, "name"), "");
    struct json *claims =
        slots_asked_by(container) > 0 ? json_ensure(resources, "claims", JSON_ARRAY) : NULL;

    if (claims) {
        struct json *claim = json_append(claims, json_new(JSON_OBJECT));

        json_set_string(claim, "name", CLAIM_IN_POD);
        json_set_string(claim, "request",
                        json_get(requests, name) ? name : json_first(requests)->key);
    }
    if (json_at(resources, "limits", PLACEHOLDER))
        json_remove(json_get(resources, "limits"), PLACEHOLDER);
    if (json_at(resources, "requests", PLACEHOLDER))
        json_remove(json_get(resources, "requests"), PLACEHOLDER);
}

void broker_claim_fill_in(struct json *pod_spec, const struct configuration *configuration,
                          const struct instance *instance)
{
    cleanup_json struct json *requests = requests_of(configuration);
    cleanup_free char *template = broker_claim_template_name(configuration, instance);
    struct json *claims = template ? json_ensure(pod_spec, "resourceClaims", JSON_ARRAY) : NULL;

    if (!claims)
        return;

    struct json *claim = json_append(claims, json_new(JSON_OBJECT));

    json_set_string(claim, "name", CLAIM_IN_POD);
    json_set_string(claim, "resourceClaimTemplateName", template);
    for (size_t i = 0; i < ARRAY_LEN(container_lists); i++) {
        JSON_FOREACH(container, json_get(pod_spec, container_lists[i]))
            fill_in_container(container, requests);
    }
}
