#include "agent/deviceplugin/plugin.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "agent/deviceplugin/advertised_devices.h"
#include "agent/deviceplugin/allocate_response.h"
#include "agent/proto/device_plugin.pb-c.h"
#include "common/base/digest.h"
#include "common/net/dialer.h"

#define SERVICE "/v1beta1.DevicePlugin/"
#define SOCKET_NAME_BYTES 6

struct plugin {
    const struct plugin_host *host;
    const char *configuration_key;
    const char *instance_key;
    void *context;

    char *socket_path; /* NULL unless it listens */
    struct grpc_server *server;
    struct grpc_call **watchers;
    size_t watcher_count;
    struct advertised_devices advertised;
};

static struct device_set device_set_of(const struct plugin *plugin)
{
    return slots_device_set(plugin->host->slots, plugin->configuration_key, plugin->instance_key);
}

static void send_devices(const struct advertised_devices *offers, struct grpc_call *call)
{
    cleanup_free V1beta1__Device *devices = xcalloc(offers->count, sizeof *devices);
    cleanup_free V1beta1__Device **pointers = xcalloc(offers->count, sizeof *pointers);
    V1beta1__DeviceList list = V1BETA1__DEVICE_LIST__INIT;

    for (size_t i = 0; i < offers->count; i++) {
        v1beta1__device__init(&devices[i]);
        devices[i].id = offers->items[i].id;
        devices[i].health = offers->items[i].is_healthy ? "Healthy" : "Unhealthy";
        pointers[i] = &devices[i];
    }
    list.devices = pointers;
    list.n_devices = offers->count;
    grpc_call_send(call, &list.base);
}

void plugin_advertise(struct plugin *plugin, const struct device_set *set)
{
    struct advertised_devices offers = advertised_list(set);
    bool has_changed = !advertised_equal(&offers, &plugin->advertised);

    advertised_done(&plugin->advertised);
    plugin->advertised = offers;
    for (size_t i = 0; has_changed && i < plugin->watcher_count; i++)
        send_devices(&offers, plugin->watchers[i]);
}

static void on_watcher_gone(void *context, struct grpc_call *call)
{
    struct plugin *plugin = context;

    for (size_t i = plugin->watcher_count; i > 0; i--) {
        if (plugin->watchers[i - 1] == call)
            ARRAY_REMOVE(plugin->watchers, plugin->watcher_count, i - 1);
    }
    if (plugin->watcher_count == 0 && plugin->server)
        plugin->host->deserted(plugin->context);
}

static void list_and_watch(void *context, struct grpc_call *call, const void *empty)
{
    struct plugin *plugin = context;
    cleanup_device_set struct device_set set = device_set_of(plugin);

    plugin_advertise(plugin, &set);
    *ARRAY_APPEND(plugin->watchers, plugin->watcher_count) = call;
    grpc_call_on_abandon(call, on_watcher_gone, plugin);
    send_devices(&plugin->advertised, call);
}

static void get_options(void *plugin, struct grpc_call *call, const void *empty)
{
    V1beta1__DevicePluginOptions options = V1BETA1__DEVICE_PLUGIN_OPTIONS__INIT;

    options.get_preferred_allocation_available = true;
    grpc_call_reply(call, &options.base);
}

static void get_preferred_allocation(void *plugin, struct grpc_call *call, const void *message)
{
    const V1beta1__PreferenceRequest *request = message;
    size_t count = request->n_containers;
    cleanup_device_set struct device_set set = device_set_of(plugin);
    cleanup_free struct strlist *chosen = xcalloc(count, sizeof *chosen);
    cleanup_free V1beta1__DeviceIds *answers = xcalloc(count, sizeof *answers);
    cleanup_free V1beta1__DeviceIds **pointers = xcalloc(count, sizeof *pointers);
    V1beta1__PreferenceResponse reply = V1BETA1__PREFERENCE_RESPONSE__INIT;

    for (size_t i = 0; i < count; i++) {
        const V1beta1__ContainerPreference *wish = request->containers[i];

        strlist_add_all(&chosen[i], &(struct strlist){ wish->must_include, wish->n_must_include });
        advertised_prefer(&set, &(struct strlist){ wish->available, wish->n_available },
                          (size_t)MAX(wish->size, 0), &chosen[i]);
        v1beta1__device_ids__init(&answers[i]);
        answers[i].ids = chosen[i].items;
        answers[i].n_ids = chosen[i].count;
        pointers[i] = &answers[i];
    }
    reply.containers = pointers;
    reply.n_containers = count;
    grpc_call_reply(call, &reply.base);

    for (size_t i = 0; i < count; i++)
        strlist_done(&chosen[i]);
}

static void on_allocated(void *call, const struct allocation_result *result)
{
    if (result->outcome == ALLOCATION_GRANTED)
        allocate_response_send(call, result->set, result->containers, result->container_count);
    else if (result->outcome == ALLOCATION_REFUSED)
        grpc_call_finish(call, GRPC_FAILED_PRECONDITION, result->cause);
    else
        grpc_call_finish(call, GRPC_UNAVAILABLE, result->cause);
}

static void on_abandoned(void *allocation, struct grpc_call *call)
{
    allocation_cancel(allocation);
}

static void allocate(void *context, struct grpc_call *call, const void *message)
{
    const struct plugin *plugin = context;
    const V1beta1__AllocateRequest *asked = message;
    cleanup_free struct strlist *containers = xcalloc(asked->n_containers, sizeof *containers);
    struct allocation_request request = {
        .configuration_key = plugin->configuration_key,
        .instance_key = plugin->instance_key,
        .containers = containers,
        .container_count = asked->n_containers,
        .done = on_allocated,
        .context = call,
    };

    for (size_t i = 0; i < asked->n_containers; i++)
        containers[i] = (struct strlist){ asked->containers[i]->ids, asked->containers[i]->n_ids };

    struct allocation *waiting = allocation_begin(plugin->host->allocations, &request);
    if (waiting)
        grpc_call_on_abandon(call, on_abandoned, waiting);
}

/* We do not ask for this call, and a container needs nothing done before it starts. */
static void pre_start_container(void *plugin, struct grpc_call *call, const void *ids)
{
    V1beta1__Empty empty = V1BETA1__EMPTY__INIT;

    grpc_call_reply(call, &empty.base);
}

static const struct grpc_method methods[] = {
    { SERVICE "GetDevicePluginOptions", &v1beta1__empty__descriptor, get_options },
    { SERVICE "ListAndWatch", &v1beta1__empty__descriptor, list_and_watch },
    { SERVICE "GetPreferredAllocation", &v1beta1__preference_request__descriptor,
      get_preferred_allocation },
    { SERVICE "Allocate", &v1beta1__allocate_request__descriptor, allocate },
    { SERVICE "PreStartContainer", &v1beta1__device_ids__descriptor, pre_start_container },
    { 0 },
};

struct plugin *plugin_new(const struct plugin_host *host, const char *configuration_key,
                          const char *instance_key, void *context)
{
    struct plugin *plugin = NEW(struct plugin);

    plugin->host = host;
    plugin->configuration_key = configuration_key;
    plugin->instance_key = instance_key;
    plugin->context = context;
    return plugin;
}

void plugin_close(struct plugin *plugin)
{
    grpc_server_free(STEAL(plugin->server));
    if (plugin->socket_path)
        unlink(plugin->socket_path);
    free(STEAL(plugin->socket_path));
}

const char *plugin_listen(struct plugin *plugin, struct error *err)
{
    cleanup_free char *name = random_hex(SOCKET_NAME_BYTES);
    cleanup_free char *path =
        xasprintf("%s/" PLUGIN_SOCKET_PREFIX "%s.sock", plugin->host->directory, name);

    plugin_close(plugin);
    int fd = unix_listen(path, err);
    if (fd < 0)
        return NULL;

    plugin->socket_path = STEAL(path);
    plugin->server = grpc_server_new(plugin->host->loop, fd, methods, plugin);
    return basename(plugin->socket_path);
}

void plugin_free(struct plugin *plugin)
{
    if (!plugin)
        return;

    plugin_close(plugin);
    advertised_done(&plugin->advertised);
    free(plugin->watchers);
    free(plugin);
}
