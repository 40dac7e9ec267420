#include "controller/brokers/inherited_labels.h"

#include "common/model/labels.h"

void inherited_labels_common(const struct configuration *configuration, struct strmap *ret)
{
    /* Without properties, just those that need one are left out. */
    cleanup_error struct error left_out = { 0 };

    labels_expand(&configuration->instance_labels, &(struct strmap){ 0 }, ret, &left_out);
}

bool inherited_labels(const struct configuration *configuration,
                      const struct listed_devices *listed, const struct instance *instance,
                      struct strmap *ret)
{
    const struct listed_device *entry = listed_devices_find(listed, instance->device_id);

    inherited_labels_common(configuration, ret);
    for (size_t i = 0; i < configuration->instance_labels.count; i++) {
        const struct strmap_entry *written = &configuration->instance_labels.entries[i];
        const char *value = strmap_get(&instance->chosen_labels, written->key);

        if (label_depends_on_device(written->value) && !label_is_missing(value))
            strmap_set(ret, written->key, value);
    }

    if (entry)
        strmap_set_all(ret, &entry->labels);
    return entry ? !entry->has_bad_label : !listed;
}
