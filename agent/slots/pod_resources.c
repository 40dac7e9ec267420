#include "agent/slots/pod_resources.h"

#include <stdlib.h>
#include <string.h>

#include "agent/deviceplugin/plugins.h"
#include "agent/grpc/client.h"
#include "agent/heartbeat/lease.h"
#include "agent/proto/pod_resources.pb-c.h"
#include "agent/slots/pool_file.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/path_watch.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "common/model/names.h"
#include "common/model/slots.h"

#define POLL_MS (5 * SECOND_MS)

/* Registration waits for the first answer, and must not wait long. */
#define LIST_TIMEOUT_MS (2 * SECOND_MS)

/* A socket is made a moment before it listens. */
#define NEW_SOCKET_DELAY_MS 20

struct usage {
    struct kubelet *kubelet;
    char *socket_path;
    struct path_watch *watch;
    struct timer *poll;
    struct grpc_client *call;

    struct table listed; /* resource name to its ids; empty while that is not known */
    bool got_reply;
    char *problem;
};

static void ids_free(void *ids)
{
    strlist_done(ids);
    free(ids);
}

static const struct strlist *listed_ids(const struct usage *usage, const char *key)
{
    static const struct strlist none;
    cleanup_free char *resource = name_of_resource(basename(key));
    const struct strlist *ids = table_get(&usage->listed, resource);

    return ids ? ids : &none;
}

static void note_devices(struct usage *usage, const V1__ContainerDevices *devices)
{
    struct strlist *ids = table_get(&usage->listed, devices->resource_name);

    if (!ids) {
        ids = NEW(struct strlist);
        table_put(&usage->listed, devices->resource_name, ids);
    }
    strlist_add_all(ids, &(struct strlist){ devices->device_ids, devices->n_device_ids });
}

static void on_reply(void *context, const void *message)
{
    struct usage *usage = context;
    const V1__ListResponse *reply = message;

    table_done(&usage->listed, ids_free);
    usage->got_reply = true;
    for (size_t i = 0; i < reply->n_pods; i++) {
        for (size_t k = 0; k < reply->pods[i]->n_containers; k++) {
            const V1__ContainerResources *container = reply->pods[i]->containers[k];

            for (size_t m = 0; m < container->n_devices; m++)
                note_devices(usage, container->devices[m]);
        }
    }
}

static bool pool_id_is_bound(const struct kubelet *kubelet, const char *configuration_key,
                             const char *pool_id)
{
    struct index_bucket ledgers = index_get(&kubelet->ledgers_by_configuration, configuration_key);

    for (size_t i = 0; i < ledgers.count; i++) {
        if (ledger_find_pool_id(ledgers.items[i], pool_id))
            return true;
    }
    return false;
}

void usage_claim_listed(struct usage *usage, struct ledger *ledger)
{
    const struct device_source *source =
        table_get(&usage->kubelet->agent->seen_devices.sources, ledger->configuration_key);
    const struct strlist *slots = listed_ids(usage, ledger->key);
    const struct strlist *pool_ids = listed_ids(usage, ledger->configuration_key);

    /* Those ids are a namesake's. */
    if (source && source->has_name_conflict)
        return;

    for (size_t i = 0; i < slots->count; i++) {
        if (slot_number(ledger->name, slots->items[i]) >= 0 &&
            !ledger_find(ledger, slots->items[i]))
            ledger_claim(ledger, slots->items[i], NULL);
    }
    for (size_t i = 0; i < pool_ids->count; i++) {
        const char *pool_id = pool_ids->items[i];
        const char *slot = pool_file_slot(usage->kubelet->pool_file, ledger->key, pool_id);

        if (slot && !ledger_find(ledger, slot) &&
            !pool_id_is_bound(usage->kubelet, ledger->configuration_key, pool_id))
            ledger_claim(ledger, slot, pool_id);
    }
}

static void judge_claims(struct usage *usage, struct ledger *ledger, bool is_trusted)
{
    int64_t now_ms = clock_steady_ms();
    bool has_spent = false;

    usage_claim_listed(usage, ledger);
    for (size_t i = 0; i < ledger->claim_count; i++) {
        struct claim *claim = &ledger->claims[i];
        const struct strlist *ids =
            listed_ids(usage, claim->pool_id ? ledger->configuration_key : ledger->key);

        /* While we cannot tell, every slot may be in use, and its 20 s begin anew. */
        if (!is_trusted) {
            claim->unlisted_ms = 0;
            continue;
        }

        int64_t spent_at_ms = claim_note_listing(
            claim, strlist_contains(ids, text_or(claim->pool_id, claim->slot)), now_ms);
        if (spent_at_ms != NEVER_MS)
            timer_start_by(usage->poll, spent_at_ms - now_ms);
        has_spent |= claim->is_spent;
    }

    if (has_spent || ledger->has_new_claim)
        kubelet_review(usage->kubelet, ledger->key);
    ledger->has_new_claim = false;
    usage_review(usage, ledger);
}

static void on_listed(void *context, enum grpc_code code, const char *text)
{
    struct usage *usage = context;
    struct kubelet *kubelet = usage->kubelet;
    cleanup_free char *problem = NULL;

    usage->call = NULL;
    if (code != GRPC_OK || !usage->got_reply) {
        problem = xasprintf(
            "the kubelet's pod-resources socket %s cannot be read (%s), so no slot is freed",
            usage->socket_path, text);
        table_done(&usage->listed, ids_free);
    }

    /* A missing socket is seen to appear; nothing else is seen to recover. */
    if (problem && (!usage->watch || file_exists(usage->socket_path)))
        timer_start_by(usage->poll, POLL_MS);
    if (log_is_news(&usage->problem, problem)) {
        lease_record_changed(kubelet->agent->lease);
        if (problem && plugins_have_kubelet(kubelet->plugins))
            log_warn("cannot read pod-resources", "cause", problem);
    }

    /* A kubelet that has restarted during an outage knows of no Pods, though they run. And the
     * slots in our name may be those of another machine that has our name. */
    bool is_trusted = !problem && !kube_client_outage(kubelet->agent->client) &&
                      !lease_clash(kubelet->agent->lease);
    TABLE_FOREACH(entry, &kubelet->ledgers)
        judge_claims(usage, table_value(entry), is_trusted);
    plugins_open(kubelet->plugins);
}

static void ask(void *context)
{
    struct usage *usage = context;
    V1__ListRequest message = V1__LIST_REQUEST__INIT;
    struct grpc_request request = {
        .socket_path = usage->socket_path,
        .path = "/v1.PodResourcesLister/List",
        .message = &message.base,
        .reply_type = &v1__list_response__descriptor,
        .timeout_ms = LIST_TIMEOUT_MS,
        .received = on_reply,
        .done = on_listed,
        .context = usage,
    };

    if (usage->call) {
        timer_start(usage->poll, LIST_TIMEOUT_MS);
        return;
    }
    usage->got_reply = false;
    usage->call = grpc_client_start(usage->kubelet->agent->tools.dialer, &request);
}

static void on_socket_changed(void *context)
{
    const struct usage *usage = context;

    timer_start_by(usage->poll, NEW_SOCKET_DELAY_MS);
}

void usage_review(struct usage *usage, const struct ledger *ledger)
{
    if (ledger->claim_count > 0)
        timer_start_by(usage->poll, POLL_MS);
}

const char *usage_problem(const struct usage *usage)
{
    return usage->problem;
}

struct usage *usage_new(struct kubelet *kubelet)
{
    struct usage *usage = NEW(struct usage);
    cleanup_error struct error polled_instead = { 0 };

    usage->kubelet = kubelet;
    usage->socket_path =
        xasprintf("%s/pod-resources/kubelet.sock", kubelet->agent->settings->kubelet_directory);
    usage->poll = timer_new(kubelet->agent->loop, ask, usage);
    usage->watch = path_watch_new(kubelet->agent->loop, usage->socket_path, on_socket_changed,
                                  usage, &polled_instead);
    timer_start(usage->poll, 0);
    return usage;
}

void usage_free(struct usage *usage)
{
    grpc_client_cancel(usage->call);
    path_watch_free(usage->watch);
    timer_free(usage->poll);
    table_done(&usage->listed, ids_free);
    free(usage->socket_path);
    free(usage->problem);
    free(usage);
}
