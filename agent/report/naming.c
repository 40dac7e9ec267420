#include "agent/report/naming.h"

#include "common/base/text.h"
#include "common/kube/patch.h"
#include "common/model/labels.h"
#include "common/model/names.h"

#define LABELS "/metadata/labels"
#define ANNOTATIONS "/metadata/annotations"

int naming_choose_labels(const struct configuration *configuration, const struct device *device,
                         struct strmap *ret, struct error *err)
{
    cleanup_strmap struct strmap properties = { 0 };

    if (configuration->instance_labels.count > 0)
        device_all_properties(device, &configuration->broker_properties, &properties);

    int result = labels_expand(&configuration->instance_labels, &properties, ret, err);
    strmap_set_all(ret, &device->labels);
    return result;
}

static void choose_labels(const struct configuration *configuration, const struct device *device,
                          struct strmap *ret)
{
    cleanup_error struct error record_tells = { 0 };

    naming_choose_labels(configuration, device, ret, &record_tells);
}

void naming_add_to_manifest(struct json *manifest, const struct configuration *configuration,
                            const struct device *device)
{
    cleanup_free char *id = device_id_as_stored(device->id);
    cleanup_free char *name = name_as_label_value(configuration->object.name);
    cleanup_strmap struct strmap labels = { 0 };

    choose_labels(configuration, device, &labels);
    json_set_string(json_get(manifest, "spec"), "deviceId", id);
    manifest_set_label(manifest, LABEL_CONFIGURATION, name);
    manifest_set_chosen_labels(manifest, NULL, &labels);
}

static void patch_labels(struct json *patch, const struct strmap *stored,
                         const struct strmap *wanted)
{
    cleanup_free char *keys = labels_list_keys(wanted);

    if (strmap_equal(stored, wanted))
        return;

    for (size_t i = 0; i < stored->count; i++) {
        const struct strmap_entry *label = &stored->entries[i];

        if (!strmap_get(wanted, label->key) && !label_is_missing(label->value))
            patch_remove(patch, LABELS, label->key);
    }
    for (size_t i = 0; i < wanted->count; i++)
        patch_add(patch, LABELS, wanted->entries[i].key, json_new_string(wanted->entries[i].value));

    if (keys)
        patch_add(patch, ANNOTATIONS, ANNOTATION_LABEL_KEYS, json_new_string(keys));
    else
        patch_remove(patch, ANNOTATIONS, ANNOTATION_LABEL_KEYS);
}

void naming_add_to_patch(struct json *patch, const struct instance *instance, const char *node,
                         const struct configuration *configuration, const struct device *device)
{
    cleanup_free char *id = device_id_as_stored(device->id);
    cleanup_free char *name = name_as_label_value(configuration->object.name);
    cleanup_strmap struct strmap labels = { 0 };

    if (!text_equal(text_or(instance->device_id, ""), id))
        patch_add(patch, "/spec", "deviceId", json_new_string(id));
    if (!instance->has_configuration_label)
        patch_add(patch, LABELS, LABEL_CONFIGURATION, json_new_string(name));

    /* Nodes may see a device's properties differently, and would undo each other's values. */
    if (strlist_find(&instance->status.healthy_nodes, node) == 0) {
        choose_labels(configuration, device, &labels);
        patch_labels(patch, &instance->chosen_labels, &labels);
    }
}
