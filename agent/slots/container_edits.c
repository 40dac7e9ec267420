#include "agent/slots/container_edits.h"

#include <ctype.h>

#include "common/base/text.h"

/* Each property comes twice. KEY is the first device's; KEY_<HASH> tells several apart. */
static void add_variables(const struct device_set *set, const struct seen_device *seen,
                          struct strmap *variables)
{
    cleanup_strmap struct strmap properties = { 0 };
    cleanup_free char *hash = xstrdup(seen->hash);

    for (char *at = hash; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    device_all_properties(&seen->device, &set->configuration->broker_properties, &properties);

    for (size_t i = 0; i < properties.count; i++) {
        const struct strmap_entry *property = &properties.entries[i];
        cleanup_free char *marked = xasprintf("%s_%s", property->key, hash);

        strmap_set(variables, marked, property->value);
        if (!strmap_get(variables, property->key))
            strmap_set(variables, property->key, property->value);
    }
}

static void add_paths(const struct device *device, struct device *edits)
{
    for (size_t i = 0; i < device->node_count; i++) {
        const struct device_node *node = &device->nodes[i];

        device_add_node(edits, text_or(node->host_link, node->host_path), node->container_path,
                        node->permissions);
    }
    for (size_t i = 0; i < device->mount_count; i++)
        device_add_mount(edits, device->mounts[i].host_path, device->mounts[i].container_path,
                         device->mounts[i].read_only);
}

void container_edits(const struct device_set *set, const struct strlist *ids, struct device *ret)
{
    cleanup_strlist struct strlist given = { 0 };

    for (size_t i = 0; i < ids->count; i++) {
        const struct device_slots *device = NULL;

        if (!device_set_find_claim(set, ids->items[i], &device) ||
            strlist_contains(&given, device->ledger->key))
            continue;

        strlist_add(&given, device->ledger->key);
        add_variables(set, device->seen, &ret->properties);
        add_paths(&device->seen->device, ret);
    }
}
