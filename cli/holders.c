#include "cli/holders.h"

#include <stdlib.h>

#include "cli/claims.h"
#include "common/base/text.h"
#include "common/model/broker.h"
#include "common/model/names.h"
#include "common/model/slots.h"
#include "common/model/user_pod.h"

void holder_list_done(struct holder_list *holders)
{
    for (size_t i = 0; i < holders->count; i++) {
        free(holders->items[i].line);
        json_free(holders->items[i].pod);
    }
    free(holders->items);
}

static bool has_row(const struct instance *instance, const struct json *pod)
{
    for (size_t i = 0; i < instance->status.holders.count; i++) {
        const struct holder_row *row = &instance->status.holders.items[i];

        if (text_equal(row->pod, json_text_at(pod, "metadata", "name")) &&
            text_equal(row->namespace, json_text_at(pod, "metadata", "namespace")))
            return true;
    }
    return false;
}

static bool has_pool_slot_without_row(const struct instance *instance, const char *node)
{
    for (size_t i = 0; i < instance->device_usage.count; i++) {
        const char *holder = instance->device_usage.entries[i].value;
        cleanup_free char *pool_id = slot_holder_pool_id(holder);

        if (pool_id && !slot_id_is_of_claim(pool_id) &&
            text_equal(slot_holder_node(holder), node) &&
            !holder_rows_find(&instance->status.holders, node,
                              instance->device_usage.entries[i].key))
            return true;
    }
    return false;
}

static void add_holder(const struct json *pod, bool is_certain, const char *held,
                       struct holder_list *holders)
{
    *ARRAY_APPEND(holders->items, holders->count) = (struct holder){
        .line = xasprintf("pod %s/%s on %s %s %s",
                          text_or(json_text_at(pod, "metadata", "namespace"), ""),
                          text_or(json_text_at(pod, "metadata", "name"), ""),
                          text_or(json_text_at(pod, "spec", "nodeName"), ""),
                          is_certain ? "holds" : "may hold it, as", held),
        .pod = json_copy(pod),
        .is_certain = is_certain,
    };
}

static void add_if_holder(const struct instance *instance, const struct json *pod,
                          const char *resource, struct holder_list *holders)
{
    const char *node = text_or(json_text_at(pod, "spec", "nodeName"), "");
    cleanup_free char *own = instance ? name_of_resource(instance->object.name) : NULL;
    cleanup_free char *pool =
        instance ? name_of_resource(instance_configuration_name(instance)) : NULL;
    bool uses_pool = instance && text_equal(resource, pool);
    bool is_certain =
        !instance || text_equal(resource, own) || (uses_pool && has_row(instance, pod));

    if (is_certain || (uses_pool && has_pool_slot_without_row(instance, node)))
        add_holder(pod, is_certain, resource, holders);
}

static struct json *list_pods(struct session *session, const char *namespace, const char *node,
                              struct error *err)
{
    cleanup_free char *collection = resource_path(&broker_resources[BROKER_POD], namespace, NULL);
    cleanup_free char *fields =
        xasprintf("spec.nodeName=%s,status.phase!=Succeeded,status.phase!=Failed", node);
    cleanup_free char *encoded = text_url_encoded(fields);
    cleanup_free char *path = xasprintf("%s?fieldSelector=%s", collection, encoded);

    return session_list(session, (struct kube_request){ .path = path }, err);
}

int holders_find(struct session *session, const char *node, const struct instance *instance,
                 struct holder_list *ret, struct error *err)
{
    cleanup_json struct json *pods = list_pods(session, NULL, node, err);

    if (!pods && session->status == KUBE_FORBIDDEN) {
        pods = list_pods(session, session->namespace, node, err);
        ARRAY_APPEND(ret->items, ret->count)->line = xasprintf(
            "(on %s, only Pods of namespace %s could be listed)", node, session->namespace);
    }
    if (!pods)
        return -1;

    JSON_FOREACH(pod, pods) {
        cleanup_strlist struct strlist resources = { 0 };

        pod_list_resources(pod, &resources);
        for (size_t i = 0; i < resources.count; i++)
            add_if_holder(instance, pod, resources.items[i], ret);

        cleanup_strlist struct strlist claimed = { 0 };

        if (claims_list_instances(session, pod, &claimed, err) < 0)
            return -1;
        for (size_t i = 0; i < claimed.count; i++) {
            if (!instance || text_equal(claimed.items[i], instance->object.key))
                add_holder(pod, true, claimed.items[i], ret);
        }
    }
    return 0;
}
