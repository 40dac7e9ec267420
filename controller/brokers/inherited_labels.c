#include "controller/brokers/inherited_labels.h"

#include "common/model/labels.h"

void inherited_labels_common(const struct configuration *configuration, struct strmap *ret)
{
    /* Without properties, just those that need one are left out. */
    cleanup_error struct error left_out = { 0 };

    labels_expand(&configuration->instance_labels, &(struct strmap){ 0 }, ret, &left_out);
}

struct broker_labels inherited_labels(const struct configuration *configuration,
                                      const struct listed_devices *listed,
                                      const struct instance *instance)
{
    const struct listed_device *entry = listed_devices_find(listed, instance->device_id);
    struct broker_labels labels = { .are_all = entry ? !entry->has_bad_label : !listed };

    inherited_labels_common(configuration, &labels.of_services);
    for (size_t i = 0; i < configuration->instance_labels.count; i++) {
        const struct strmap_entry *written = &configuration->instance_labels.entries[i];
        const char *value = strmap_get(&instance->chosen_labels, written->key);

        if (label_depends_on_device(written->value) && !label_is_missing(value))
            strmap_set(&labels.of_services, written->key, value);
    }

    if (entry)
        strmap_set_all(&labels.of_services, &entry->labels);
    strmap_set_all(&labels.of_workloads, &labels.of_services);
    strmap_set_all(&labels.of_workloads, &configuration->broker_labels);
    return labels;
}
