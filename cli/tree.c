#include "cli/tree.h"

#include <string.h>

#include "cli/instance_branch.h"
#include "common/base/index.h"
#include "common/base/text.h"
#include "common/model/broker.h"

/* A Configuration, and its Instances. Either may be missing. */
struct family {
    const char *key;
    const struct configuration *configuration;
    struct index_bucket instances;
};

static int compare_keys(const void *a, const void *b)
{
    const struct object *const *left = a;
    const struct object *const *right = b;

    return strcmp((*left)->key, (*right)->key);
}

static void add_services(struct branch *parent, const struct tree_snapshot *snapshot,
                         const struct configuration *configuration)
{
    TABLE_FOREACH(entry, snapshot->services) {
        const struct broker *service = table_value(entry);
        const struct object *object = &service->object;

        if (!text_equal(service->owner_uid, configuration->object.uid))
            continue;

        struct branch *branch = branch_add(parent, "Service", object->uid, object->name);
        branch->health = broker_is_well(service) ? HEALTH_HEALTHY : HEALTH_UNHEALTHY;
        branch->description = broker_describe(service);
        branch->created_ms = object->created_ms;
        branch->updated_ms = object->created_ms;
        branch->is_outdated =
            broker_note_differs(service->spec_hash, configuration->configuration_service.hash);
        json_set_string(branch->metadata, "namespace", object->namespace);
        json_set_boolean(branch->metadata, "synced", !branch->is_outdated);
        if (branch->is_outdated)
            branch_describe(branch, "Out of sync: it was made from an earlier spec.");
    }
}

static struct branch *add_configuration(struct branch *root, const struct tree_snapshot *snapshot,
                                        const struct family *family)
{
    const struct configuration *configuration = family->configuration;
    const char *id = configuration ? configuration->object.uid : family->key;
    struct branch *branch = branch_add(root, "Configuration", id, basename(family->key));

    if (snapshot->shows_namespaces)
        branch->label = xstrdup(family->key);
    if (!configuration) {
        branch_describe(branch, "It does not exist.");
        return branch;
    }

    const struct configuration_status *status = &configuration->status;
    const struct condition *started = conditions_find(&status->conditions, CONDITION_STARTED);

    branch_take_conditions(branch, &configuration->object, &status->conditions);
    branch->is_outdated = status->observed_generation != configuration->object.generation;
    json_set_string(branch->metadata, "handler", configuration->handler_name);

    /* It names the nodes on which discovery fails. */
    if (started && started->status == CONDITION_TRUE)
        branch_describe(branch, "%s", started->message);
    return branch;
}

/* Returns whether the name is that of the Configuration or of one of its Instances. */
static bool add_family(struct branch *root, const struct tree_snapshot *snapshot,
                       const struct family *family)
{
    const struct configuration *configuration = family->configuration;
    bool is_named = !snapshot->name || text_equal(basename(family->key), snapshot->name);
    bool has_match = is_named;
    cleanup_free const struct instance **shown = NULL;
    size_t count = 0;

    for (size_t i = 0; i < family->instances.count; i++) {
        const struct instance *instance = family->instances.items[i];

        if (!is_named && !text_equal(instance->object.name, snapshot->name))
            continue;

        has_match = true;
        if (!snapshot->only_unready || !conditions_are_ready(&instance->status.conditions))
            *ARRAY_APPEND(shown, count) = instance;
    }

    bool is_ready = configuration && conditions_are_ready(&configuration->status.conditions);
    if (count == 0 && (!is_named || (snapshot->only_unready && is_ready)))
        return has_match;

    struct branch *branch = add_configuration(root, snapshot, family);
    ARRAY_SORT(shown, count, compare_keys);
    for (size_t i = 0; i < count; i++)
        instance_branch_add(branch, shown[i], snapshot->nodes, snapshot->now_wall_ms);

    if (configuration && is_named && !snapshot->only_unready)
        add_services(branch, snapshot, configuration);
    return true;
}

bool tree_build(const struct tree_snapshot *snapshot, struct branch *root)
{
    CLEANUP(index_done) struct index by_configuration = { 0 };
    cleanup_strlist struct strlist keys = { 0 };
    bool has_match = false;

    TABLE_FOREACH(entry, snapshot->configurations)
        strlist_add(&keys, table_key(entry));

    TABLE_FOREACH(entry, snapshot->instances) {
        const struct instance *instance = table_value(entry);

        index_add(&by_configuration, instance->configuration_key, instance);
        if (!table_get(snapshot->configurations, instance->configuration_key))
            strlist_add_once(&keys, instance->configuration_key);
    }

    strlist_sort(&keys);
    for (size_t i = 0; i < keys.count; i++) {
        const char *key = keys.items[i];
        struct family family = { key, table_get(snapshot->configurations, key),
                                 index_get(&by_configuration, key) };

        has_match |= add_family(root, snapshot, &family);
    }
    return has_match;
}

size_t tree_count_troubled(const struct tree_snapshot *snapshot)
{
    size_t count = 0;

    TABLE_FOREACH(entry, snapshot->instances) {
        const struct instance *instance = table_value(entry);
        bool is_troubled = instance->status.grace_period_count > 0;

        for (size_t i = 0; i < instance->status.probes.count; i++)
            is_troubled |= instance->status.probes.items[i].state != PROBE_SUCCEEDED;

        if (is_troubled && (!snapshot->name || text_equal(snapshot->name, instance->object.name) ||
                            text_equal(snapshot->name, instance_configuration_name(instance))))
            count++;
    }
    return count;
}
