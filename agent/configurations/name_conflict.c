#include "agent/configurations/name_conflict.h"

#include "common/base/text.h"

bool configuration_applies(const struct configuration *configuration, const struct node *node)
{
    return configuration && !configuration->object.terminating &&
           strmap_includes(&node->labels, &configuration->node_selector);
}

/* Also across a restart of the agent, by the Instances that list it as healthy. */
static bool is_incumbent(const struct inventory *inventory,
                         const struct configuration *configuration)
{
    const struct device_source *source =
        table_get(inventory_sources(inventory), configuration->object.key);
    cleanup_strlist struct strlist keys = { 0 };

    if (source)
        return !source->has_name_conflict;

    inventory_keys(inventory, configuration->object.key, &keys);
    for (size_t i = 0; i < keys.count; i++) {
        const struct instance *instance = inventory_get(inventory, keys.items[i]).instance;

        if (instance &&
            strlist_contains(&instance->status.healthy_nodes, inventory_node_name(inventory)))
            return true;
    }
    return false;
}

/* Creation times are whole seconds, so ties are common. */
static bool goes_before(const struct inventory *inventory, const struct configuration *a,
                        const struct configuration *b)
{
    if (a->object.created_ms != b->object.created_ms)
        return a->object.created_ms < b->object.created_ms;
    if (is_incumbent(inventory, a) != is_incumbent(inventory, b))
        return is_incumbent(inventory, a);
    return resource_version_after(b->object.resource_version, a->object.resource_version);
}

const struct configuration *name_conflict_winner(const struct inventory *inventory,
                                                 const struct table *configurations,
                                                 const struct configuration *configuration)
{
    const struct configuration *winner = configuration;

    TABLE_FOREACH(entry, configurations) {
        const struct configuration *other = table_value(entry);

        if (other != configuration && text_equal(other->object.name, configuration->object.name) &&
            configuration_applies(other, inventory_node(inventory)) &&
            goes_before(inventory, other, winner))
            winner = other;
    }
    return winner == configuration ? NULL : winner;
}
