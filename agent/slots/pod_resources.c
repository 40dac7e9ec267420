#include "agent/slots/pod_resources.h"

#include <stdlib.h>
#include <sys/param.h>

#include "agent/grpc/client.h"
#include "agent/proto/pod_resources.pb-c.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/path_watch.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "common/model/dra.h"

#define POLL_MS (5 * SECOND_MS)

/* Registration waits for the first answer, and must not wait long. */
#define LIST_TIMEOUT_MS (2 * SECOND_MS)

/* A socket is made a moment before it listens. */
#define NEW_SOCKET_DELAY_MS 20

struct pod_resources {
    struct dialer *dialer;
    void (*listed)(void *context);
    void *context;

    char *socket_path;
    struct path_watch *watch;
    struct timer *poll;
    struct grpc_client *call;

    struct holders holders;
    bool got_reply;
    char *problem;
};

static void note_claim(struct holders *holders, const V1__DynamicResource *claim, const char *pod)
{
    for (size_t i = 0; i < claim->n_claim_resources; i++) {
        const V1__ClaimResource *device = claim->claim_resources[i];

        if (text_equal(device->driver_name, DRA_DRIVER))
            holders_add(holders, device->pool_name, device->device_name, pod);
    }
}

static void note_container(struct holders *holders, const V1__ContainerResources *container,
                           const char *pod)
{
    for (size_t i = 0; i < container->n_dynamic_resources; i++)
        note_claim(holders, container->dynamic_resources[i], pod);
    for (size_t i = 0; i < container->n_devices; i++) {
        const V1__ContainerDevices *devices = container->devices[i];

        for (size_t k = 0; k < devices->n_device_ids; k++)
            holders_add(holders, devices->resource_name, devices->device_ids[k], pod);
    }
}

static void on_reply(void *context, const void *message)
{
    struct pod_resources *client = context;
    const V1__ListResponse *reply = message;

    holders_done(&client->holders);
    client->got_reply = true;
    for (size_t i = 0; i < reply->n_pods; i++) {
        cleanup_free char *pod =
            xasprintf("%s/%s", reply->pods[i]->namespace_, reply->pods[i]->name);

        for (size_t k = 0; k < reply->pods[i]->n_containers; k++)
            note_container(&client->holders, reply->pods[i]->containers[k], pod);
    }
}

static void on_listed(void *context, enum grpc_code code, const char *text)
{
    struct pod_resources *client = context;
    cleanup_free char *problem = NULL;
    bool has_socket = file_exists(client->socket_path);

    client->call = NULL;
    if (code != GRPC_OK || !client->got_reply) {
        problem = xasprintf(
            "the kubelet's pod-resources socket %s cannot be read (%s), so no slot is freed",
            client->socket_path, text);
        holders_done(&client->holders);
    }

    /* A missing socket is seen to appear; nothing else is seen to recover. */
    if (problem && (!client->watch || has_socket))
        timer_start_by(client->poll, POLL_MS);
    if (log_is_news(&client->problem, problem) && problem && has_socket)
        log_warn("cannot read pod-resources", "cause", problem);
    client->listed(client->context);
}

static void ask(void *context)
{
    struct pod_resources *client = context;
    V1__ListRequest message = V1__LIST_REQUEST__INIT;
    struct grpc_request request = {
        .socket_path = client->socket_path,
        .path = "/v1.PodResourcesLister/List",
        .message = &message.base,
        .reply_type = &v1__list_response__descriptor,
        .timeout_ms = LIST_TIMEOUT_MS,
        .received = on_reply,
        .done = on_listed,
        .context = client,
    };

    if (client->call) {
        timer_start(client->poll, LIST_TIMEOUT_MS);
        return;
    }
    client->got_reply = false;
    client->call = grpc_client_start(client->dialer, &request);
}

static void on_socket_changed(void *context)
{
    const struct pod_resources *client = context;

    timer_start_by(client->poll, NEW_SOCKET_DELAY_MS);
}

void pod_resources_ask_within(struct pod_resources *client, int64_t delay_ms)
{
    timer_start_by(client->poll, MIN(delay_ms, POLL_MS));
}

const struct holders *pod_resources_holders(const struct pod_resources *client)
{
    return &client->holders;
}

const char *pod_resources_problem(const struct pod_resources *client)
{
    return client->problem;
}

struct pod_resources *pod_resources_new(struct dialer *dialer, const char *kubelet_directory,
                                        void (*listed)(void *context), void *context)
{
    struct pod_resources *client = NEW(struct pod_resources);
    cleanup_error struct error polled_instead = { 0 };

    client->dialer = dialer;
    client->listed = listed;
    client->context = context;
    client->socket_path = xasprintf("%s/pod-resources/kubelet.sock", kubelet_directory);
    client->poll = timer_new(dialer_loop(dialer), ask, client);
    client->watch = path_watch_new(dialer_loop(dialer), client->socket_path, on_socket_changed,
                                   client, &polled_instead);
    timer_start(client->poll, 0);
    return client;
}

void pod_resources_free(struct pod_resources *client)
{
    grpc_client_cancel(client->call);
    path_watch_free(client->watch);
    timer_free(client->poll);
    holders_done(&client->holders);
    free(client->socket_path);
    free(client->problem);
    free(client);
}
