#include "controller/dra/slices.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/json/writer.h"
#include "common/model/key_reference.h"
#include "common/model/names.h"
#include "common/model/slots.h"
#include "controller/brokers/inherited_labels.h"

#define DEVICES_PER_SLICE 128
#define LABEL_HOSTNAME "kubernetes.io/hostname"

static void mark_as_ours(struct json *manifest, const struct configuration *configuration)
{
    manifest_set_label(manifest, LABEL_MANAGED_BY, LABEL_MANAGED_BY_VALUE);
    manifest_set_annotation(manifest, ANNOTATION_CONFIGURATION, configuration->object.key);
}

struct json *device_class_of(const struct configuration *configuration)
{
    cleanup_free char *name = dra_class_name(&configuration->object);
    cleanup_free char *attribute = name_as_label_value(configuration->object.name);
    /* "namespace" is a reserved word in CEL, so it cannot follow a dot. */
    cleanup_free char *expression =
        xasprintf("device.driver == \"" DRA_DRIVER "\" && device.attributes[\"" DRA_DRIVER
                  "\"][\"namespace\"] == \"%s\" && "
                  "device.attributes[\"" DRA_DRIVER "\"].configuration == \"%s\"",
                  configuration->object.namespace, attribute);
    struct json *class = manifest_new(&device_class_resource, NULL, name);
    struct json *selectors =
        json_ensure(json_ensure(class, "spec", JSON_OBJECT), "selectors", JSON_ARRAY);

    mark_as_ours(class, configuration);
    json_set_string(json_ensure(json_append(selectors, json_new(JSON_OBJECT)), "cel", JSON_OBJECT),
                    "expression", expression);
    return class;
}

/* Of two with one name, the first stays. */
static void add_attribute(struct json *attributes, const char *name, const char *value)
{
    if (!json_get(attributes, name) && json_count(attributes) < MAX_ATTRIBUTES &&
        strlen(value) <= MAX_ATTRIBUTE_VALUE_BYTES)
        json_set_string(json_ensure(attributes, name, JSON_OBJECT), "string", value);
}

/* "example.com/usb-port" becomes "example_com_usb_port". */
static void add_label(struct json *attributes, const struct strmap_entry *label)
{
    cleanup_free char *name = xstrdup(label->key);

    for (char *at = name; *at; at++) {
        if (!isalnum((unsigned char)*at))
            *at = '_';
    }
    if (dra_is_attribute_name(name))
        add_attribute(attributes, name, label->value);
}

static bool is_made_of_withheld_property(const struct pool_snapshot *snapshot, const char *label)
{
    const char *written = text_or(strmap_get(&snapshot->configuration->instance_labels, label), "");
    cleanup_error struct error withheld = { 0 };
    cleanup_free char *value =
        key_references_expand(written, &snapshot->instance->attributes, insert_as_it_is, &withheld);

    return !value;
}

/* Of what a device says, only the agent knows which part has come from a Secret. */
static struct json *attributes_of(const struct pool_snapshot *snapshot)
{
    const struct instance *instance = snapshot->instance;
    struct json *attributes = json_new(JSON_OBJECT);
    cleanup_free char *configuration = name_as_label_value(snapshot->configuration->object.name);
    cleanup_free char *name = name_as_label_value(instance->object.name);
    const char *id = strmap_get(&instance->attributes, ATTRIBUTE_DEVICE_ID);
    CLEANUP(broker_labels_done)
    struct broker_labels labels =
        inherited_labels(snapshot->configuration, snapshot->listed, instance);

    add_attribute(attributes, "namespace", instance->object.namespace);
    add_attribute(attributes, "configuration", configuration);
    add_attribute(attributes, "instance", name);
    if (id)
        add_attribute(attributes, ATTRIBUTE_DEVICE_ID, id);
    for (size_t i = 0; i < labels.of_services.count; i++) {
        if (!is_made_of_withheld_property(snapshot, labels.of_services.entries[i].key))
            add_label(attributes, &labels.of_services.entries[i]);
    }
    for (size_t i = 0; i < instance->attributes.count; i++) {
        const struct strmap_entry *property = &instance->attributes.entries[i];

        if (dra_is_attribute_name(property->key))
            add_attribute(attributes, property->key, property->value);
    }
    return attributes;
}

/* Never nodeName: a kubelet deletes such slices whenever it restarts. A field selects only one
 * node, so several are selected by their label. NULL if there is none. */
static struct json *node_selector_of(const struct pool_snapshot *snapshot)
{
    cleanup_strlist struct strlist names = { 0 };
    cleanup_strlist struct strlist hostnames = { 0 };

    for (size_t i = 0; i < snapshot->node_count; i++) {
        const struct node_view *view = &snapshot->healthy_nodes[i];

        if (!dra_offers_on(snapshot->configuration, snapshot->instance, view))
            continue;
        strlist_add(&names, view->name);
        if (strmap_get(&view->node->labels, LABEL_HOSTNAME))
            strlist_add_once(&hostnames, strmap_get(&view->node->labels, LABEL_HOSTNAME));
    }
    if (names.count == 0)
        return NULL;

    bool is_by_label = names.count > 1 && hostnames.count > 0;
    struct json *selector = json_new(JSON_OBJECT);
    struct json *term =
        json_append(json_ensure(selector, "nodeSelectorTerms", JSON_ARRAY), json_new(JSON_OBJECT));
    struct json *requirement =
        json_append(json_ensure(term, is_by_label ? "matchExpressions" : "matchFields", JSON_ARRAY),
                    json_new(JSON_OBJECT));

    strlist_sort(&names);
    strlist_sort(&hostnames);
    json_set_string(requirement, "key", is_by_label ? LABEL_HOSTNAME : "metadata.name");
    json_set_string(requirement, "operator", "In");
    json_set(requirement, "values",
             json_from_strlist(is_by_label ? &hostnames : &(struct strlist){ names.items, 1 }));
    return selector;
}

/* The scheduler cannot count such a slot, so it must not see it. */
static bool is_held_through_plugin(const struct instance *instance, int64_t number)
{
    cleanup_free char *slot = slot_id(instance->object.name, number);
    const char *holder = strmap_get(&instance->device_usage, slot);

    return !text_is_empty(holder) && !slot_holder_is_claim(holder);
}

/* Returns its list of devices. */
static struct json *add_slice(struct json *slices, const struct pool_snapshot *snapshot,
                              const struct json *selector)
{
    const struct object *instance = &snapshot->instance->object;
    cleanup_free char *name =
        name_of_slice(instance->namespace, instance->name, json_count(slices));
    struct json *slice = json_append(slices, manifest_new(&slice_resource, NULL, name));
    struct json *spec = json_ensure(slice, "spec", JSON_OBJECT);

    mark_as_ours(slice, snapshot->configuration);
    json_set_string(spec, "driver", DRA_DRIVER);
    json_set_string(json_ensure(spec, "pool", JSON_OBJECT), "name", instance->key);
    json_set(spec, "nodeSelector", json_copy(selector));
    return json_ensure(spec, "devices", JSON_ARRAY);
}

struct json *slices_of(const struct pool_snapshot *snapshot)
{
    struct json *slices = json_new(JSON_ARRAY);
    cleanup_json struct json *selector = node_selector_of(snapshot);
    cleanup_json struct json *attributes = attributes_of(snapshot);
    struct json *devices = NULL;
    size_t count = 0;

    for (int64_t number = 0; selector && number < snapshot->configuration->capacity; number++) {
        if (is_held_through_plugin(snapshot->instance, number))
            continue;
        if (count++ % DEVICES_PER_SLICE == 0)
            devices = add_slice(slices, snapshot, selector);

        cleanup_free char *name = dra_device_name(number);
        struct json *device = json_append(devices, json_new(JSON_OBJECT));

        json_set_string(device, "name", name);
        json_set(device, "attributes", json_copy(attributes));
    }

    cleanup_free char *fingerprint = json_fingerprint(slices);

    JSON_FOREACH(slice, slices) {
        manifest_set_annotation(slice, ANNOTATION_SPEC_HASH, fingerprint);
        json_set_int(json_at(slice, "spec", "pool"), "resourceSliceCount",
                     (int64_t)json_count(slices));
    }
    return slices;
}
