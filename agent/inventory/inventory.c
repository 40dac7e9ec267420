#include "agent/inventory/inventory.h"

#include <stdlib.h>

#include "common/base/text.h"

struct listener {
    inventory_listener *changed;
    void *context;
};

struct inventory {
    struct inventory_options options;
    struct seen_devices seen;
    struct listener *listeners;
    size_t listener_count;
};

void inventory_announce(struct inventory *inventory, const char *key, bool is_news)
{
    for (size_t i = 0; i < inventory->listener_count; i++)
        inventory->listeners[i].changed(inventory->listeners[i].context, key, is_news);
}

void inventory_announce_all(struct inventory *inventory, const char *configuration_key)
{
    cleanup_strlist struct strlist keys = { 0 };

    inventory_keys(inventory, configuration_key, &keys);
    for (size_t i = 0; i < keys.count; i++)
        inventory_announce(inventory, keys.items[i], true);
}

static void on_seen_changed(void *inventory, const char *key)
{
    inventory_announce(inventory, key, true);
}

struct inventory *inventory_new(const struct inventory_options *options)
{
    struct inventory *inventory = NEW(struct inventory);

    inventory->options = *options;
    inventory->seen = (struct seen_devices){
        .node = options->node_name,
        .instances = options->instances,
        .changed = on_seen_changed,
        .context = inventory,
    };
    return inventory;
}

void inventory_free(struct inventory *inventory)
{
    seen_devices_done(&inventory->seen);
    free(inventory->listeners);
    free(inventory);
}

void inventory_listen(struct inventory *inventory, inventory_listener *changed, void *context)
{
    *ARRAY_APPEND(inventory->listeners, inventory->listener_count) =
        (struct listener){ changed, context };
}

const struct configuration *inventory_configuration(const struct inventory *inventory,
                                                    const struct device_source *source)
{
    const struct configuration *configuration =
        source ? cache_get(inventory->options.configurations, source->configuration_key) : NULL;

    if (!configuration || configuration->object.terminating || source->has_name_conflict ||
        !text_equal(configuration->object.uid, source->uid))
        return NULL;

    cleanup_free char *problem = configuration_problem(configuration);
    return problem ? NULL : configuration;
}

struct inventory_entry inventory_get(const struct inventory *inventory, const char *key)
{
    struct inventory_entry entry = {
        .instance = cache_get(inventory->options.instances, key),
        .seen = table_get(&inventory->seen.by_key, key),
    };

    if (entry.seen)
        entry.source = entry.seen->source;
    else if (entry.instance)
        entry.source = table_get(&inventory->seen.sources, entry.instance->configuration_key);

    entry.configuration = inventory_configuration(inventory, entry.source);
    entry.doubt = entry.source ? seen_devices_doubt(&inventory->seen, entry.source, key) : NULL;
    return entry;
}

struct evidence inventory_evidence(const struct inventory *inventory, struct inventory_entry entry)
{
    if (entry.source)
        return device_source_evidence(entry.source, entry.instance->object.key);

    const struct configuration *configuration =
        cache_get(inventory->options.configurations, entry.instance->configuration_key);
    const struct node *node = inventory_node(inventory);

    if (configuration && node && !strmap_includes(&node->labels, &configuration->node_selector))
        return (struct evidence){
            "the Node's labels no longer match the Configuration's spec.nodeSelector"
        };
    return (struct evidence){ 0 };
}

static bool is_selected(const char *configuration_key, const char *wanted)
{
    return !wanted || text_equal(configuration_key, wanted);
}

/* The keys of the Instances whose devices are not seen. */
static void add_unseen_keys(const struct inventory *inventory, const char *configuration_key,
                            struct strlist *keys)
{
    TABLE_FOREACH(entry, cache_objects(inventory->options.instances)) {
        const struct instance *instance = table_value(entry);

        if (is_selected(instance->configuration_key, configuration_key) &&
            !table_get(&inventory->seen.by_key, instance->object.key))
            strlist_add(keys, instance->object.key);
    }
}

void inventory_keys(const struct inventory *inventory, const char *configuration_key,
                    struct strlist *ret)
{
    TABLE_FOREACH(entry, &inventory->seen.by_key) {
        const struct seen_device *seen = table_value(entry);

        if (is_selected(seen->source->configuration_key, configuration_key))
            strlist_add(ret, seen->key);
    }
    add_unseen_keys(inventory, configuration_key, ret);
}

const struct table *inventory_sources(const struct inventory *inventory)
{
    return &inventory->seen.sources;
}

const char *inventory_node_name(const struct inventory *inventory)
{
    return inventory->options.node_name;
}

const struct node *inventory_node(const struct inventory *inventory)
{
    return cache_get(inventory->options.nodes, inventory->options.node_name);
}

struct seen_devices *inventory_seen_devices(struct inventory *inventory)
{
    return &inventory->seen;
}

void inventory_update(struct inventory *inventory, struct device_source *source,
                      struct finding *finding, int64_t now_ms)
{
    cleanup_strlist struct strlist unseen = { 0 };

    seen_devices_update(&inventory->seen, source, finding, now_ms);

    /* Instances from before a restart may have their answer now. */
    add_unseen_keys(inventory, source->configuration_key, &unseen);
    for (size_t i = 0; i < unseen.count; i++) {
        if (!seen_devices_doubt(&inventory->seen, source, unseen.items[i]))
            inventory_announce(inventory, unseen.items[i], false);
    }
}
