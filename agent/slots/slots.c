#include "agent/slots/slots.h"

#include <stdlib.h>
#include <string.h>

#include "agent/deviceplugin/plugins.h"
#include "agent/heartbeat/lease.h"
#include "agent/probe/prober.h"
#include "agent/slots/allocations.h"
#include "agent/slots/pod_resources.h"
#include "agent/slots/pool_file.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"

#define CONCURRENT_WRITES 8
#define USUAL_PLUGIN_DIRECTORY "/var/lib/kubelet/device-plugins"

struct ledger_write {
    struct kubelet *kubelet;
    const char *key; /* the work queue's */
};

static const struct instance *instance_of(const struct kubelet *kubelet, const char *key)
{
    return cache_get(informer_cache(kubelet->agent->instances), key);
}

static void add_device(const struct kubelet *kubelet, const struct device_source *source,
                       struct device_set *set, struct ledger *ledger)
{
    const struct instance *instance = instance_of(kubelet, ledger->key);
    const struct seen_device *seen = table_get(&kubelet->agent->seen_devices.by_key, ledger->key);
    const struct node *node = agent_node(kubelet->agent);

    /* We could say neither what a container gets nor that the device is gone. But a pool must know
     * all its ids that are in use, or it would give one out twice. */
    if (!seen && seen_devices_doubt(&kubelet->agent->seen_devices, source, ledger->key) &&
        !(set->pool_name && ledger->claim_count > 0))
        return;

    /* An Instance that is left from an earlier Configuration of this name is not ours to give. */
    if (instance && !instance_belongs_to(instance, set->configuration))
        return;

    *ARRAY_APPEND(set->devices, set->count) = (struct device_slots){
        .ledger = ledger,
        .instance = instance,
        .seen = seen,
        .capacity = set->configuration->capacity,
        .failing_probe = prober_failing(kubelet->agent->prober, ledger->key),
        .node_state = node ? node->maintenance.state : MAINTENANCE_AVAILABLE,
    };
}

static int compare_devices(const void *a, const void *b)
{
    const struct device_slots *left = a;
    const struct device_slots *right = b;

    return strcmp(left->ledger->key, right->ledger->key);
}

struct device_set kubelet_device_set(const struct kubelet *kubelet, const char *configuration_key,
                                     const char *instance_key)
{
    const struct device_source *source =
        table_get(&kubelet->agent->seen_devices.sources, configuration_key);
    struct device_set set = { 0 };

    if (source && !source->has_name_conflict)
        set.configuration = agent_configuration_of(kubelet->agent, source);
    if (!set.configuration)
        return set;

    if (instance_key) {
        struct ledger *ledger = table_get(&kubelet->ledgers, instance_key);
        if (ledger)
            add_device(kubelet, source, &set, ledger);
        return set;
    }

    struct index_bucket ledgers = index_get(&kubelet->ledgers_by_configuration, configuration_key);
    set.pool_name = set.configuration->object.name;
    for (size_t i = 0; i < ledgers.count; i++)
        add_device(kubelet, source, &set, (struct ledger *)ledgers.items[i]);
    ARRAY_SORT(set.devices, set.count, compare_devices);
    return set;
}

void device_set_done(struct device_set *set)
{
    free(set->devices);
}

static void announce_change(struct kubelet *kubelet, const struct ledger *ledger)
{
    plugins_review(kubelet->plugins, ledger->configuration_key, ledger->key);
    allocations_review(kubelet->allocations);
    pool_file_note(kubelet->pool_file, ledger);
    usage_review(kubelet->usage, ledger);
}

static void on_written(void *context, const struct kube_reply *reply)
{
    cleanup_free struct ledger_write *write = context;
    struct kubelet *kubelet = write->kubelet;

    ledger_finish_write(table_get(&kubelet->ledgers, write->key), kube_succeeded(reply));
    if (kube_succeeded(reply)) {
        agent_offer_instance(kubelet->agent, reply->body);
        workqueue_continue(kubelet->ledger_queue, write->key);
        return;
    }

    if (kube_failure_is_notable(reply) && !kube_object_is_gone(reply) &&
        log_is_news(&kubelet->logged_write_failure, reply->message))
        log_warn("cannot record slots; retrying", "instance", write->key, "error", reply->message);
    allocations_review(kubelet->allocations);
    workqueue_retry(kubelet->ledger_queue, write->key);
}

static void send_write(struct kubelet *kubelet, const char *key, const struct instance *instance,
                       const struct json *patch)
{
    cleanup_free char *path =
        resource_path(&instance_resource, instance->object.namespace, instance->object.name);
    struct ledger_write *write = NEW(struct ledger_write);
    struct kube_request request = {
        .verb = KUBE_JSON_PATCH,
        .path = path,
        .body = patch,
        .timeout_ms = kubelet->agent->request_timeout_ms,
        .done = on_written,
        .context = write,
    };

    *write = (struct ledger_write){ kubelet, key };
    kube_send(kubelet->agent->client, &request);
}

static struct ledger *open_ledger(struct kubelet *kubelet, const struct instance *instance)
{
    struct ledger *ledger = ledger_new(kubelet->agent->settings->node_name, instance->object.key,
                                       instance->configuration_key);

    table_put(&kubelet->ledgers, ledger->key, ledger);
    index_add(&kubelet->ledgers_by_configuration, ledger->configuration_key, ledger);
    return ledger;
}

static void close_ledger(struct kubelet *kubelet, struct ledger *ledger)
{
    table_remove(&kubelet->ledgers, ledger->key);
    index_remove(&kubelet->ledgers_by_configuration, ledger->configuration_key, ledger);
    ledger_free(ledger);
}

static void work_on_ledger(void *context, const char *key)
{
    struct kubelet *kubelet = context;
    const struct instance *instance = instance_of(kubelet, key);
    struct ledger *ledger = table_get(&kubelet->ledgers, key);

    if (!ledger && instance)
        ledger = open_ledger(kubelet, instance);
    if (!ledger) {
        workqueue_done(kubelet->ledger_queue, key);
        return;
    }

    ledger_adopt(ledger, instance);
    usage_claim_listed(kubelet->usage, ledger);
    ledger->has_new_claim = false;
    announce_change(kubelet, ledger);

    /* The controller may take us for dead, and would free again whatever we record. */
    if (ledger->claim_count > 0 && !lease_is_fresh(kubelet->agent->lease)) {
        kubelet->agent->awaits_lease = true;
        workqueue_retry(kubelet->ledger_queue, key);
        return;
    }

    /* Should an API server ever refuse our test for a missing key, every other try gets through. */
    bool by_version = workqueue_failures(kubelet->ledger_queue, key) % 2 == 1;
    cleanup_json struct json *patch = ledger_prepare_write(ledger, instance, by_version);
    if (patch && instance) {
        send_write(kubelet, key, instance, patch);
        return;
    }

    if (!instance && ledger->claim_count == 0 &&
        !table_get(&kubelet->agent->seen_devices.by_key, key))
        close_ledger(kubelet, ledger);
    workqueue_done(kubelet->ledger_queue, key);
}

void kubelet_review(struct kubelet *kubelet, const char *instance_key)
{
    workqueue_add(kubelet->ledger_queue, instance_key);
}

void kubelet_set_paused(struct kubelet *kubelet, bool paused)
{
    workqueue_set_paused(kubelet->ledger_queue, paused);
}

void kubelet_describe(const struct kubelet *kubelet, struct discovery_report *report)
{
    plugins_describe(kubelet->plugins, report);
    if (plugins_have_kubelet(kubelet->plugins) && usage_problem(kubelet->usage))
        strlist_add(&report->notes, usage_problem(kubelet->usage));
}

/* A kubelet with another --root-dir, as in k0s, keeps its device plugins in the usual place. */
static char *find_plugin_directory(const char *root)
{
    cleanup_free char *own = xasprintf("%s/device-plugins", root);
    cleanup_free char *pod_resources = xasprintf("%s/pod-resources", root);

    if (!file_exists(own) && file_exists(pod_resources) && file_exists(USUAL_PLUGIN_DIRECTORY))
        return xstrdup(USUAL_PLUGIN_DIRECTORY);
    return STEAL(own);
}

struct kubelet *kubelet_new(struct agent *agent)
{
    struct kubelet *kubelet = NEW(struct kubelet);
    struct workqueue_options queue = {
        .name = "slots",
        .concurrency = CONCURRENT_WRITES,
        .max_backoff_ms = agent->settings->lease_ms / 4,
        .work = work_on_ledger,
        .context = kubelet,
    };

    kubelet->agent = agent;
    kubelet->plugin_directory = find_plugin_directory(agent->settings->kubelet_directory);
    kubelet->ledger_queue = workqueue_new(agent->loop, &queue);
    kubelet->pool_file = pool_file_new(kubelet);
    kubelet->usage = usage_new(kubelet);
    kubelet->allocations = allocations_new(kubelet);
    kubelet->plugins = plugins_new(kubelet);
    return kubelet;
}

static void free_ledger(void *ledger)
{
    ledger_free(ledger);
}

void kubelet_free(struct kubelet *kubelet)
{
    if (!kubelet)
        return;

    plugins_free(kubelet->plugins);
    allocations_free(kubelet->allocations);
    usage_free(kubelet->usage);
    pool_file_free(kubelet->pool_file);
    workqueue_free(kubelet->ledger_queue);
    index_done(&kubelet->ledgers_by_configuration);
    table_done(&kubelet->ledgers, free_ledger);
    free(kubelet->logged_write_failure);
    free(kubelet->plugin_directory);
    free(kubelet);
}
