#include "controller/metrics.h"

#include "common/base/metrics.h"
#include "common/base/table.h"
#include "common/base/text.h"
#include "common/model/instance.h"
#include "common/model/slots.h"
#include "controller/brokers/owned_brokers.h"

static struct metric leader_metric = {
    "vigla_leader",
    "Whether this controller leads.",
    METRIC_GAUGE,
};
static struct metric broker_pods_metric = {
    "akri_broker_pod_count",
    "Broker Pods that are meant for a node and have not ended (a gauge).",
    METRIC_UNTYPED,
    { "configuration", "node" },
};
static struct metric instances_metric = {
    "vigla_instances",
    "Instances, by the status and reason of each condition.",
    METRIC_GAUGE,
    { "namespace", "configuration", "condition", "status", "reason" },
};
static struct metric configurations_metric = {
    "vigla_configurations",
    "1 for the status and reason of each condition of a Configuration.",
    METRIC_GAUGE,
    { "namespace", "configuration", "condition", "status", "reason" },
};
static struct metric grace_metric = {
    "vigla_members_in_grace",
    "Members of Instances that do not report their device.",
    METRIC_GAUGE,
    { "namespace", "configuration", "reason" },
};
static struct metric slots_metric = {
    "vigla_slots",
    "Slots of Instances, held or free.",
    METRIC_GAUGE,
    { "namespace", "configuration", "state" },
};
static struct metric agents_metric = {
    "vigla_agents",
    "Agents that have a Lease and a Node, by state.",
    METRIC_GAUGE,
    { "state" },
};
static struct metric device_metric = {
    "vigla_device_ready",
    "Whether a device is Ready, and the reason. A missing device may have no Instance to name.",
    METRIC_GAUGE,
    { "namespace", "configuration", "device", "name", "reason" },
};

static void count_conditions(enum condition_subject subject, const char *namespace,
                             const char *name, const struct conditions *conditions)
{
    struct metric *metric =
        subject == CONDITION_OF_INSTANCE ? &instances_metric : &configurations_metric;

    for (size_t i = 0; i < conditions->count; i++) {
        const struct condition *condition = &conditions->items[i];

        /* Others may put a device's name into the type or the reason. */
        if (condition_is_ours(subject, condition->type))
            metric_add(metric, 1, namespace, name, condition->type,
                       condition_status_name(condition->status), condition->reason);
    }
}

static void count_broker_pods(const struct informers *informers, const struct object *owner,
                              const char *configuration)
{
    cleanup_owned_brokers struct owned_brokers owned =
        owned_brokers_find(informers, owner, OWNED_BY_INSTANCE);

    for (size_t i = 0; i < owned.count; i++) {
        if (!text_is_empty(owned.items[i]->node) && !broker_has_ended(owned.items[i]))
            metric_add(&broker_pods_metric, 1, configuration, owned.items[i]->node);
    }
}

static void count_instance(const struct informers *informers, const struct instance *instance)
{
    const char *namespace = instance->object.namespace;
    const char *name = instance_configuration_name(instance);
    int64_t held = (int64_t)slots_held(&instance->device_usage);

    count_conditions(CONDITION_OF_INSTANCE, namespace, name, &instance->status.conditions);
    count_broker_pods(informers, &instance->object, name);
    metric_add(&slots_metric, (double)held, namespace, name, "held");
    metric_add(&slots_metric, (double)MAX(instance->capacity - held, 0), namespace, name, "free");

    for (size_t i = 0; i < instance->status.grace_period_count; i++)
        metric_add(&grace_metric, 1, namespace, name,
                   grace_reason_name(instance->status.grace_periods[i].reason));
}

static void count_configuration(const struct configuration *configuration)
{
    const struct object *object = &configuration->object;

    count_conditions(CONDITION_OF_CONFIGURATION, object->namespace, object->name,
                     &configuration->status.conditions);
    metric_add(&grace_metric, 0, object->namespace, object->name,
               grace_reason_name(GRACE_NOT_DISCOVERED));
    metric_add(&grace_metric, 0, object->namespace, object->name,
               grace_reason_name(GRACE_AGENT_LOST));
}

static void count_agents(const struct agent_monitor *monitor)
{
    size_t count = 0;
    cleanup_free struct agent_view *agents = agent_monitor_fleet(monitor, &count);

    metric_add(&agents_metric, 0, "Lost");
    for (enum maintenance_state state = 0; state < MAINTENANCE_STATE_COUNT; state++)
        metric_add(&agents_metric, 0, maintenance_state_name(state));

    for (size_t i = 0; i < count; i++)
        metric_add(&agents_metric, 1,
                   agents[i].is_lost ? "Lost"
                                     : maintenance_state_name(node_broker_state(agents[i].node)));
}

void metrics_count_cluster(const struct informers *informers, const struct agent_monitor *agents,
                           bool leads)
{
    struct metric *counted[] = {
        &broker_pods_metric, &instances_metric, &configurations_metric,
        &grace_metric,       &slots_metric,     &agents_metric,
    };

    metric_set(&leader_metric, leads ? 1 : 0);
    for (size_t i = 0; i < ARRAY_LEN(counted); i++)
        metric_reset(counted[i]);
    if (!leads)
        return;

    TABLE_FOREACH(entry, cache_objects(informers_cache(informers, WATCHED_CONFIGURATIONS)))
        count_configuration(table_value(entry));
    TABLE_FOREACH(entry, cache_objects(informers_cache(informers, WATCHED_INSTANCES)))
        count_instance(informers, table_value(entry));
    count_agents(agents);
}

static void list_devices_of(const struct informers *informers,
                            const struct configuration *configuration)
{
    const struct object *object = &configuration->object;
    struct index_bucket owned = informers_find(informers, INSTANCES_BY_CONFIGURATION, object->key);
    struct table listed = { 0 };

    for (size_t i = 0; i < owned.count; i++) {
        const struct instance *instance = owned.items[i];
        const char *id = text_or(instance->device_id, "");
        const struct condition *ready =
            conditions_find(&instance->status.conditions, CONDITION_READY);

        table_put(&listed, id, (void *)instance);
        if (ready)
            metric_add(&device_metric, ready->status == CONDITION_TRUE ? 1 : 0, object->namespace,
                       object->name, id, instance->object.name, ready->reason);
    }

    for (size_t i = 0; i < configuration->status.missing_count; i++) {
        const char *id = configuration->status.missing[i].id;

        if (!table_get(&listed, id))
            metric_add(&device_metric, 0, object->namespace, object->name, id, "",
                       REASON_DEVICE_MISSING);
    }
    table_done(&listed, NULL);
}

void metrics_list_devices(const struct informers *informers, bool leads)
{
    metric_reset(&device_metric);
    if (!leads)
        return;

    TABLE_FOREACH(entry, cache_objects(informers_cache(informers, WATCHED_CONFIGURATIONS)))
        list_devices_of(informers, table_value(entry));
}
