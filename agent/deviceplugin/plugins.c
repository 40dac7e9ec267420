#include "agent/deviceplugin/plugins.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/deviceplugin/plugin.h"
#include "agent/grpc/client.h"
#include "agent/proto/device_plugin.pb-c.h"
#include "common/base/descriptors.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/path_watch.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "common/kube/workqueue.h"
#include "common/model/names.h"

#define USUAL_PLUGIN_DIRECTORY "/var/lib/kubelet/device-plugins"
#define CONCURRENT_REGISTRATIONS 8
#define REGISTER_TIMEOUT_MS (10 * SECOND_MS)
#define MAX_BACKOFF_MS (2 * SECOND_MS)
#define LASTING_FAILURES 5

/* A kubelet's socket appears a moment before it listens. The back-off that has built up against the
 * one before must not count then; see look_for_kubelet. */
#define NEW_KUBELET_MS (2 * SECOND_MS)
#define NEW_KUBELET_RETRY_MS 50

/* The socket that it listens on, and the kubelet's connection. */
#define DESCRIPTORS_PER_PLUGIN 2

/* A kubelet that drops us and lives on must not be asked again without pause. */
#define DESERTED_PAUSE_MS 200

/* A pool's offers take a look at all its devices, so a burst of changes gets one. */
#define POOL_DEVICES_PER_DELAY_MS 20

/* Who wants a resource name. Mostly one does; of several, the first has it. */
struct tenant {
    char *configuration_key;
    char *instance_key;
};

struct entry {
    struct plugins *plugins;
    char *resource;
    struct tenant *tenants;
    size_t tenant_count;
    struct plugin *plugin; /* the first tenant's */
    bool is_registered;
    struct grpc_client *registration;
    char *problem;
};

struct plugins {
    struct plugins_options options;
    struct plugin_host host;
    struct table entries; /* by resource name */
    struct workqueue *queue;
    size_t plugin_count;
    struct table surplus; /* the entries that wait for descriptors, by resource name */

    char *kubelet_socket;
    struct path_watch *watch;
    struct timer *poll; /* only if the watch cannot be had */
    bool has_kubelet;
    struct stat kubelet_identity;
    int64_t kubelet_found_ms; /* steady clock */
};

static void end_plugin(struct entry *entry)
{
    struct plugins *plugins = entry->plugins;

    if (!entry->plugin)
        return;

    plugin_free(STEAL(entry->plugin));
    plugins->plugin_count--;
    if (plugins->surplus.head)
        workqueue_add(plugins->queue, table_key(plugins->surplus.head));
}

static void remove_tenant(struct entry *entry, size_t index)
{
    if (index == 0)
        end_plugin(entry);
    free(entry->tenants[index].configuration_key);
    free(entry->tenants[index].instance_key);
    ARRAY_REMOVE(entry->tenants, entry->tenant_count, index);
}

static void entry_free(void *value)
{
    struct entry *entry = value;

    table_remove(&entry->plugins->surplus, entry->resource);
    while (entry->tenant_count > 0)
        remove_tenant(entry, entry->tenant_count - 1);
    grpc_client_cancel(entry->registration);
    free(entry->tenants);
    free(entry->problem);
    free(entry->resource);
    free(entry);
}

static void set_problem(struct entry *entry, const char *problem)
{
    if (!log_is_news(&entry->problem, problem))
        return;

    if (problem)
        log_warn("resource is not offered", "resource", entry->resource, "cause", problem);
    lease_record_changed(entry->plugins->options.lease);
}

static void retry(struct entry *entry, const char *cause)
{
    if (workqueue_failures(entry->plugins->queue, entry->resource) >= LASTING_FAILURES) {
        cleanup_free char *problem =
            xasprintf("the kubelet does not take the device plugin: %s", cause);
        set_problem(entry, problem);
    }
    plugin_close(entry->plugin);

    if (clock_steady_ms() < entry->plugins->kubelet_found_ms + NEW_KUBELET_MS)
        workqueue_retry_after(entry->plugins->queue, entry->resource, NEW_KUBELET_RETRY_MS);
    else
        workqueue_retry(entry->plugins->queue, entry->resource);
}

static void on_registered(void *context, enum grpc_code code, const char *text)
{
    struct entry *entry = context;

    entry->registration = NULL;
    if (code != GRPC_OK) {
        entry->is_registered = false;
        retry(entry, text);
        return;
    }

    log_debug("registered with the kubelet", "resource", entry->resource);
    set_problem(entry, NULL);
    workqueue_done(entry->plugins->queue, entry->resource);
}

static void start_registration(struct entry *entry)
{
    struct plugins *plugins = entry->plugins;
    V1beta1__DevicePluginOptions options = V1BETA1__DEVICE_PLUGIN_OPTIONS__INIT;
    V1beta1__RegisterRequest message = V1BETA1__REGISTER_REQUEST__INIT;
    cleanup_error struct error err = { 0 };

    /* The kubelet calls the plugin before it answers. */
    const char *endpoint = plugin_listen(entry->plugin, &err);
    if (!endpoint) {
        retry(entry, err.message);
        return;
    }

    options.get_preferred_allocation_available = true;
    message.version = "v1beta1";
    message.endpoint = (char *)endpoint;
    message.resource_name = entry->resource;
    message.options = &options;

    struct grpc_request request = {
        .socket_path = plugins->kubelet_socket,
        .path = "/v1beta1.Registration/Register",
        .message = &message.base,
        .reply_type = &v1beta1__empty__descriptor,
        .timeout_ms = REGISTER_TIMEOUT_MS,
        .done = on_registered,
        .context = entry,
    };

    /* Already now, so that whatever undoes it during the call is not overlooked. */
    entry->is_registered = true;
    entry->registration = grpc_client_start(plugins->options.dialer, &request);
}

static void on_deserted(void *context)
{
    struct entry *entry = context;

    entry->is_registered = false;
    workqueue_add_after(entry->plugins->queue, entry->resource, DESERTED_PAUSE_MS);
}

static void evict_tenants_without_devices(struct entry *entry)
{
    size_t count = entry->tenant_count;

    for (size_t i = count; i > 0; i--) {
        const struct tenant *tenant = &entry->tenants[i - 1];
        cleanup_device_set struct device_set set = slots_device_set(
            entry->plugins->options.slots, tenant->configuration_key, tenant->instance_key);

        if (set.count == 0)
            remove_tenant(entry, i - 1);
        else if (i == 1 && entry->plugin)
            plugin_advertise(entry->plugin, &set);
    }
    if (count > 1)
        lease_record_changed(entry->plugins->options.lease);
}

/* Without its pool no Pod gets any device, and a Pod dies with the plugin of a slot that it holds.
 */
static bool is_essential(const struct entry *entry)
{
    const char *key = entry->tenants[0].instance_key;
    const struct ledger *ledger = key ? slots_ledger(entry->plugins->options.slots, key) : NULL;

    return !key || (ledger && ledger->claim_count > 0);
}

static void make_surplus(struct entry *entry)
{
    cleanup_free char *problem = xasprintf(
        "the agent's limit of %zu open files leaves room for %zu resources, and the other devices "
        "are not offered to Pods; raise the limit (LimitNOFILE, in the agent's unit or in the "
        "container runtime's)",
        descriptor_limit(), descriptors_for_keeping() / DESCRIPTORS_PER_PLUGIN);

    end_plugin(entry);
    table_put(&entry->plugins->surplus, entry->resource, entry);
    set_problem(entry, problem);
}

/* Returns whether the entry may have a plugin. */
static bool make_room(struct entry *entry)
{
    struct plugins *plugins = entry->plugins;

    if (plugins->plugin_count < descriptors_for_keeping() / DESCRIPTORS_PER_PLUGIN)
        return true;
    if (!is_essential(entry))
        return false;

    TABLE_FOREACH(each, &plugins->entries) {
        struct entry *other = table_value(each);

        if (other->plugin && !other->registration && !is_essential(other)) {
            make_surplus(other);
            return true;
        }
    }
    return true;
}

static void begin_plugin(struct entry *entry)
{
    struct plugins *plugins = entry->plugins;

    entry->plugin = plugin_new(&plugins->host, entry->tenants[0].configuration_key,
                               entry->tenants[0].instance_key, entry);
    entry->is_registered = false;
    plugins->plugin_count++;

    /* There may be room for the next one too. */
    if (table_remove(&plugins->surplus, entry->resource) && plugins->surplus.head)
        workqueue_add(plugins->queue, table_key(plugins->surplus.head));
}

static void work_on_resource(void *context, const char *resource)
{
    struct plugins *plugins = context;
    struct entry *entry = table_get(&plugins->entries, resource);

    if (entry)
        evict_tenants_without_devices(entry);
    if (!entry || entry->tenant_count == 0) {
        if (entry && entry->problem)
            lease_record_changed(plugins->options.lease);
        if (entry)
            entry_free(table_remove(&plugins->entries, resource));
        if (plugins->surplus.head)
            workqueue_add(plugins->queue, table_key(plugins->surplus.head));
        workqueue_done(plugins->queue, resource);
        return;
    }

    if (!entry->plugin && !make_room(entry)) {
        make_surplus(entry);
        workqueue_done(plugins->queue, resource);
        return;
    }
    if (!entry->plugin)
        begin_plugin(entry);

    if (!entry->is_registered && plugins->has_kubelet) {
        start_registration(entry);
        return;
    }
    if (!entry->is_registered)
        plugin_close(entry->plugin);
    workqueue_done(plugins->queue, resource);
}

static void review_resource(struct plugins *plugins, const char *configuration_key,
                            const char *instance_key, int64_t delay_ms)
{
    cleanup_free char *resource =
        name_of_resource(basename(instance_key ? instance_key : configuration_key));
    struct entry *entry = table_get(&plugins->entries, resource);
    bool is_tenant = false;

    if (!entry) {
        entry = NEW(struct entry);
        entry->plugins = plugins;
        entry->resource = xstrdup(resource);
        table_put(&plugins->entries, resource, entry);
    }

    for (size_t i = 0; i < entry->tenant_count; i++)
        is_tenant |= text_equal(entry->tenants[i].configuration_key, configuration_key) &&
                     text_equal(entry->tenants[i].instance_key, instance_key);
    if (!is_tenant)
        *ARRAY_APPEND(entry->tenants, entry->tenant_count) =
            (struct tenant){ xstrdup(configuration_key), xstrdup_or_null(instance_key) };

    workqueue_add_after(plugins->queue, resource, delay_ms);
}

static void on_ledger_changed(void *context, const struct ledger *ledger)
{
    struct plugins *plugins = context;
    size_t devices = slots_ledgers_of(plugins->options.slots, ledger->configuration_key).count;

    review_resource(plugins, ledger->configuration_key, ledger->key, 0);
    review_resource(plugins, ledger->configuration_key, NULL,
                    (int64_t)(devices / POOL_DEVICES_PER_DELAY_MS));
}

static void on_slots_ready(void *context)
{
    const struct plugins *plugins = context;

    workqueue_set_paused(plugins->queue, false);
}

static bool is_same_socket(const struct stat *a, const struct stat *b)
{
    /* A new socket often gets the inode of the old. */
    return a->st_ino == b->st_ino && a->st_mtim.tv_sec == b->st_mtim.tv_sec &&
           a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

/* A kubelet that has just started kills running Pods if their plugin stays away for seconds. */
static void look_for_kubelet(void *context)
{
    struct plugins *plugins = context;
    struct stat identity = { 0 };
    bool has_kubelet = stat(plugins->kubelet_socket, &identity) == 0;

    if (!plugins->watch)
        timer_start(plugins->poll, SECOND_MS);
    if (has_kubelet == plugins->has_kubelet &&
        is_same_socket(&identity, &plugins->kubelet_identity))
        return;

    log_info(has_kubelet ? "kubelet found" : "kubelet is gone", "socket", plugins->kubelet_socket);
    plugins->has_kubelet = has_kubelet;
    plugins->kubelet_identity = identity;
    plugins->kubelet_found_ms = clock_steady_ms();
    lease_record_changed(plugins->options.lease);

    TABLE_FOREACH(each, &plugins->entries) {
        struct entry *entry = table_value(each);

        entry->is_registered = false;
        workqueue_add(plugins->queue, entry->resource);
    }
}

static void remove_stale_sockets(const char *path)
{
    DIR *directory = opendir(path);

    if (!directory)
        return;

    for (const struct dirent *file = readdir(directory); file; file = readdir(directory)) {
        if (fnmatch(PLUGIN_SOCKET_PREFIX "*.sock", file->d_name, 0) == 0)
            unlinkat(dirfd(directory), file->d_name, 0);
    }
    closedir(directory);
}

/* A kubelet with another --root-dir, as in k0s, keeps its device plugins in the usual place. */
char *plugins_find_directory(const char *root)
{
    cleanup_free char *own = xasprintf("%s/device-plugins", root);
    cleanup_free char *pod_resources = xasprintf("%s/pod-resources", root);

    if (!file_exists(own) && file_exists(pod_resources) && file_exists(USUAL_PLUGIN_DIRECTORY))
        return xstrdup(USUAL_PLUGIN_DIRECTORY);
    return STEAL(own);
}

struct plugins *plugins_new(const struct plugins_options *options)
{
    struct plugins *plugins = NEW(struct plugins);
    struct event_base *loop = dialer_loop(options->dialer);
    cleanup_error struct error err = { 0 };
    struct workqueue_options queue = {
        .name = "plugins",
        .concurrency = descriptors_for_passing_work(CONCURRENT_REGISTRATIONS),
        .max_backoff_ms = MAX_BACKOFF_MS,
        .work = work_on_resource,
        .context = plugins,
    };

    remove_stale_sockets(options->directory);
    plugins->options = *options;
    plugins->host = (struct plugin_host){ loop, options->directory, options->slots,
                                          options->allocations, on_deserted };
    plugins->queue = workqueue_new(loop, &queue);
    plugins->kubelet_socket = xasprintf("%s/kubelet.sock", options->directory);
    plugins->poll = timer_new(loop, look_for_kubelet, plugins);
    plugins->watch = path_watch_new(loop, plugins->kubelet_socket, look_for_kubelet, plugins, &err);
    if (!plugins->watch)
        log_warn("cannot watch for the kubelet; looking every second", "error", err.message);
    look_for_kubelet(plugins);
    slots_listen(options->slots,
                 &(struct slots_listener){ on_ledger_changed, on_slots_ready, plugins });
    return plugins;
}

void plugins_free(struct plugins *plugins)
{
    table_done(&plugins->entries, entry_free);
    workqueue_free(plugins->queue);
    path_watch_free(plugins->watch);
    timer_free(plugins->poll);
    free(plugins->kubelet_socket);
    free(plugins);
}

/* Why a resource of the Configuration is not offered, or NULL. The caller owns the result. */
static char *find_problem(const struct plugins *plugins, const char *configuration_key)
{
    TABLE_FOREACH(each, &plugins->entries) {
        const struct entry *entry = table_value(each);

        for (size_t i = 0; i < entry->tenant_count; i++) {
            if (!text_equal(entry->tenants[i].configuration_key, configuration_key))
                continue;

            if (i > 0)
                return xasprintf("the resource name %s is taken by Configuration %s",
                                 entry->resource, entry->tenants[0].configuration_key);
            if (entry->problem)
                return xstrdup(entry->problem);
        }
    }
    return NULL;
}

char *plugins_kubelet_problem(const struct plugins *plugins)
{
    return plugins->has_kubelet ? NULL
                                : xasprintf("there is no kubelet at %s, so no Pod can get a device",
                                            plugins->kubelet_socket);
}

void plugins_describe(const struct plugins *plugins, struct discovery_report *report)
{
    cleanup_free char *no_kubelet = plugins_kubelet_problem(plugins);

    if (no_kubelet) {
        strlist_add(&report->notes, no_kubelet);
        return;
    }

    cleanup_free char *problem = find_problem(plugins, report->configuration_key);
    if (problem)
        discovery_report_add_fault(report, REASON_NOT_OFFERED, problem);
    if (slots_problem(plugins->options.slots))
        strlist_add(&report->notes, slots_problem(plugins->options.slots));
}
