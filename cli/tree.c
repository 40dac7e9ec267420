#include "cli/tree.h"

#include <stdlib.h>
#include <string.h>

#include "cli/device_names.h"
#include "cli/instance_branch.h"
#include "common/base/clock.h"
#include "common/base/index.h"
#include "common/base/text.h"
#include "common/model/broker.h"
#include "common/model/message.h"
#include "common/model/names.h"

#define NAMES_IN_FOLD 5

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
        branch->description = broker_describe(service, service->cause);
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
    const struct condition *found = conditions_find(&status->conditions, CONDITION_DEVICES_FOUND);

    branch_take_conditions(branch, &configuration->object, &status->conditions);
    branch->is_outdated = status->observed_generation != configuration->object.generation;
    json_set_string(branch->metadata, "handler", configuration->handler_name);

    /* It names the nodes on which discovery fails. */
    if (started && started->status == CONDITION_TRUE)
        branch_describe(branch, "%s", started->message);
    if (conditions_are_ready(&status->conditions) && found && found->status != CONDITION_TRUE)
        branch_describe(branch, "%s", found->message);
    return branch;
}

static bool has_instance(const struct family *family, const char *id)
{
    for (size_t i = 0; i < family->instances.count; i++) {
        const struct instance *instance = family->instances.items[i];

        if (device_ids_agree(text_or(instance->device_id, instance->object.name), id))
            return true;
    }
    return false;
}

/* Those that have no Instance to show them. With a name, only that one. */
static void add_missing_devices(struct branch *parent, const struct family *family,
                                const char *name)
{
    const struct configuration_status *status = &family->configuration->status;

    for (size_t i = 0; i < status->missing_count; i++) {
        const struct missing_device *device = &status->missing[i];

        if (has_instance(family, device->id) || (name && !device_is_called(device->id, name)))
            continue;

        cleanup_free char *id = xasprintf("%s/%s", parent->id, device->id);
        cleanup_free char *since = timestamp_format(device->since_ms);
        struct branch *branch = branch_add(parent, "Device", id, device->id);

        branch->label = message_device_id(device->id);
        branch->health = HEALTH_UNHEALTHY;
        branch->updated_ms = device->since_ms;
        branch_describe(branch, "Missing since %s: %s.", since, device->message);
    }
}

/* Returns whether the name is that of the Configuration, or of an Instance or device of it. */
static bool add_family(struct branch *root, const struct tree_snapshot *snapshot,
                       const struct family *family)
{
    const struct configuration *configuration = family->configuration;
    bool is_named = !snapshot->name || text_equal(basename(family->key), snapshot->name);
    bool misses_named =
        !is_named && configuration && configuration_misses_device(configuration, snapshot->name);
    bool has_match = is_named;
    cleanup_free const struct instance **shown = NULL;
    size_t count = 0;

    for (size_t i = 0; i < family->instances.count; i++) {
        const struct instance *instance = family->instances.items[i];

        if (!is_named && !instance_is_called(instance, snapshot->name))
            continue;

        has_match = true;
        if (!snapshot->only_unready || !conditions_are_ready(&instance->status.conditions))
            *ARRAY_APPEND(shown, count) = instance;
    }

    bool is_ready = configuration && conditions_are_ready(&configuration->status.conditions);
    if (count == 0 && !misses_named && (!is_named || (snapshot->only_unready && is_ready)))
        return has_match;

    struct branch *branch = add_configuration(root, snapshot, family);
    ARRAY_SORT(shown, count, compare_keys);
    for (size_t i = 0; i < count; i++)
        instance_branch_add(branch, shown[i], snapshot->nodes, snapshot->now_wall_ms);

    if (configuration)
        add_missing_devices(branch, family, is_named ? NULL : snapshot->name);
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

static bool needs_attention(const struct branch *branch)
{
    for (size_t i = 0; i < branch->child_count; i++) {
        if (needs_attention(branch->children[i]))
            return true;
    }
    return branch->health != HEALTH_HEALTHY || branch->is_outdated || branch->has_remark;
}

static void fold_instances(struct branch *configuration)
{
    cleanup_strlist struct strlist names = { 0 };
    size_t kept = 0;

    for (size_t i = 0; i < configuration->child_count; i++) {
        struct branch *child = configuration->children[i];

        if (!text_equal(child->type, "Instance") || needs_attention(child)) {
            configuration->children[kept++] = child;
            continue;
        }

        cleanup_free char *name =
            message_device_id(text_or(json_text_at(child->metadata, "deviceId"), child->name));
        strlist_add(&names, name);
        branch_done(child);
        free(child);
    }
    configuration->child_count = kept;
    if (names.count == 0)
        return;

    strlist_sort(&names);
    cleanup_free char *count = xasprintf("(%zu)", names.count);
    cleanup_free char *listed = message_names(&names, NAMES_IN_FOLD);
    struct branch *fold = branch_add(configuration, "Instances", "", count);

    fold->health = HEALTH_HEALTHY;
    branch_describe(fold, "Ready: %s. Unfold with --all.", listed);
}

void tree_fold(struct branch *root)
{
    for (size_t i = 0; i < root->child_count; i++)
        fold_instances(root->children[i]);
}

size_t tree_count_troubled(const struct tree_snapshot *snapshot)
{
    size_t count = 0;

    TABLE_FOREACH(entry, snapshot->instances) {
        const struct instance *instance = table_value(entry);
        bool is_troubled = instance->status.grace_period_count > 0;

        for (size_t i = 0; i < instance->status.probes.count; i++)
            is_troubled |= instance->status.probes.items[i].state != PROBE_SUCCEEDED;

        if (is_troubled && (!snapshot->name || instance_is_called(instance, snapshot->name) ||
                            text_equal(snapshot->name, instance_configuration_name(instance))))
            count++;
    }
    return count;
}
