#include "cli/evictions.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/kube/patch.h"
#include "common/model/broker.h"
#include "common/model/names.h"
#include "common/model/node.h"
#include "common/model/user_pod.h"

#define POLL_MS (SECOND_MS / 2)

/* A kubelet reports every 10 s. One that takes longer is not waited for. */
#define WITHDRAWAL_PATIENCE_MS (15 * SECOND_MS)

/* As kubectl drain does. */
#define RETRY_MS (5 * SECOND_MS)

struct evictee {
    struct object pod;
    const char *node;
    bool is_evicted;
    bool has_ended;
    int64_t retry_at_ms;
};

static bool may_evict(const struct holder *holder)
{
    return holder->pod && holder->is_certain && pod_is_replaceable(holder->pod) &&
           !pod_is_broker(holder->pod);
}

/* The caller owns the result; NULL on any failure. */
static struct json *read_node(struct session *session, const char *name)
{
    cleanup_free char *path = resource_path(&node_resource, NULL, name);
    cleanup_error struct error not_needed = { 0 };

    return session_call(session, (struct kube_request){ KUBE_GET, path }, &not_needed);
}

static bool still_offers(struct session *session, const char *node_name, const char *resource)
{
    cleanup_json struct json *node = read_node(session, node_name);

    JSON_FOREACH(offer, json_at(node, "status", "allocatable")) {
        bool is_drained = resource ? text_equal(offer->key, resource)
                                   : text_starts_with(offer->key, RESOURCE_PREFIX);

        if (is_drained && !text_equal(json_text(offer), "0"))
            return true;
    }
    return false;
}

static bool is_not_ready(struct session *session, const char *node_name)
{
    cleanup_json struct json *node = read_node(session, node_name);
    const struct json *ready = json_find(json_at(node, "status", "conditions"), "type", "Ready");

    return node && !json_is_true(json_get(ready, "status"));
}

static int try_to_evict(struct waiting *waiting, struct evictee *evictee, struct error *err)
{
    const struct object *pod = &evictee->pod;
    cleanup_free char *pod_path =
        resource_path(&broker_resources[BROKER_POD], pod->namespace, pod->name);
    cleanup_free char *path = xasprintf("%s/eviction", pod_path);
    cleanup_json struct json *eviction = eviction_new(pod, false);
    cleanup_json struct json *reply =
        session_call(waiting->session, (struct kube_request){ KUBE_CREATE, path, eviction }, err);
    int status = waiting->session->status;

    evictee->is_evicted = reply || status == KUBE_NOT_FOUND || status == KUBE_CONFLICT;
    evictee->retry_at_ms = clock_steady_ms() + RETRY_MS;
    if (evictee->is_evicted)
        waiting_say(waiting, pod->key, "evicting pod %s", pod->key);
    else if (status == KUBE_TOO_MANY_REQUESTS)
        waiting_say(waiting, pod->key, "pod %s must wait: %s", pod->key, err->message);
    else
        return error_wrap(err, "evict pod %s", pod->key);
    return 0;
}

static void look_for_end(struct waiting *waiting, struct evictee *evictee)
{
    struct session *session = waiting->session;
    const struct object *pod = &evictee->pod;
    cleanup_free char *path =
        resource_path(&broker_resources[BROKER_POD], pod->namespace, pod->name);
    cleanup_error struct error retried = { 0 };
    cleanup_json struct json *found = session_call(
        session, (struct kube_request){ KUBE_GET, path, .metadata_only = true }, &retried);

    if (found ? !text_equal(json_text_at(found, "metadata", "uid"), pod->uid)
              : session->status == KUBE_NOT_FOUND)
        waiting_say(waiting, pod->key, "pod %s evicted", pod->key);
    else if (is_not_ready(session, evictee->node))
        waiting_say(waiting, pod->key,
                    "pod %s is evicted, but its node is not Ready and it may still run there",
                    pod->key);
    else
        return;
    evictee->has_ended = true;
}

static int evict_all(struct waiting *waiting, struct evictee *evictees, size_t count,
                     const char *resource, struct error *err)
{
    int64_t patience_ends_ms = clock_steady_ms() + WITHDRAWAL_PATIENCE_MS;

    for (;;) {
        size_t left = 0;

        for (size_t i = 0; i < count; i++) {
            struct evictee *evictee = &evictees[i];
            bool is_due = !evictee->is_evicted && clock_steady_ms() >= evictee->retry_at_ms;

            /* Or the scheduler would put its successor on the same node, to be rejected there. */
            if (is_due && clock_steady_ms() < patience_ends_ms &&
                still_offers(waiting->session, evictee->node, resource))
                is_due = false;
            if (is_due && try_to_evict(waiting, evictee, err) < 0)
                return -1;
            if (evictee->is_evicted && !evictee->has_ended)
                look_for_end(waiting, evictee);
            left += evictee->has_ended ? 0 : 1;
        }
        if (left == 0)
            return 0;
        if (waiting_await_news(waiting, POLL_MS, "Pods are left", err) < 0)
            return -1;
    }
}

int evict_holders(struct waiting *waiting, struct holder_list *holders, const char *resource,
                  struct error *err)
{
    CLEANUP(holder_list_done) struct holder_list chosen = { 0 };
    cleanup_free struct evictee *evictees = xcalloc(holders->count, sizeof *evictees);

    for (size_t i = 0; i < holders->count;) {
        if (may_evict(&holders->items[i])) {
            *ARRAY_APPEND(chosen.items, chosen.count) = holders->items[i];
            ARRAY_REMOVE(holders->items, holders->count, i);
        } else {
            i++;
        }
    }
    for (size_t i = 0; i < chosen.count; i++) {
        object_init(&evictees[i].pod, chosen.items[i].pod);
        evictees[i].node = json_text_at(chosen.items[i].pod, "spec", "nodeName");
    }

    int result = evict_all(waiting, evictees, chosen.count, resource, err);

    for (size_t i = 0; i < chosen.count; i++)
        object_done(&evictees[i].pod);
    return result;
}
