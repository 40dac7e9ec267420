#include "agent/configurations/name_conflict.h"

#include "common/base/text.h"
#include "common/model/instance.h"

bool configuration_applies(const struct configuration *configuration, const struct node *node)
{
    return configuration && !configuration->object.terminating &&
           strmap_includes(&node->labels, &configuration->node_selector);
}

/* Also across a restart of the agent, by the Instances that list it as healthy. */
static bool is_incumbent(const struct agent *agent, const struct configuration *configuration)
{
    const struct device_source *source =
        table_get(&agent->seen_devices.sources, configuration->object.key);

    if (agent->has_started)
        return source && !source->has_name_conflict;

    TABLE_FOREACH(entry, cache_objects(informer_cache(agent->instances))) {
        const struct instance *instance = table_value(entry);

        if (text_equal(instance->configuration_key, configuration->object.key) &&
            strlist_contains(&instance->status.healthy_nodes, agent->settings->node_name))
            return true;
    }
    return false;
}

/* Creation times are whole seconds, so ties are common. */
static bool goes_before(const struct agent *agent, const struct configuration *a,
                        const struct configuration *b)
{
    if (a->object.created_ms != b->object.created_ms)
        return a->object.created_ms < b->object.created_ms;
    if (is_incumbent(agent, a) != is_incumbent(agent, b))
        return is_incumbent(agent, a);
    return resource_version_after(b->object.resource_version, a->object.resource_version);
}

const struct configuration *name_conflict_winner(const struct agent *agent,
                                                 const struct configuration *configuration)
{
    const struct configuration *winner = configuration;

    TABLE_FOREACH(entry, cache_objects(informer_cache(agent->configurations))) {
        const struct configuration *other = table_value(entry);

        if (other != configuration && text_equal(other->object.name, configuration->object.name) &&
            configuration_applies(other, agent_node(agent)) && goes_before(agent, other, winner))
            winner = other;
    }
    return winner == configuration ? NULL : winner;
}
