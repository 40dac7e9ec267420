#include "cli/holders.h"

#include "common/base/text.h"
#include "common/model/broker.h"
#include "common/model/names.h"
#include "common/model/slots.h"

void pod_list_resources(const struct json *pod, struct strlist *ret)
{
    static const char *const lists[] = { "initContainers", "containers" };

    for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
        JSON_FOREACH(container, json_at(pod, "spec", lists[i])) {
            JSON_FOREACH(limit, json_at(container, "resources", "limits")) {
                if (text_starts_with(limit->key, RESOURCE_PREFIX) &&
                    !text_equal(json_text(limit), "0"))
                    strlist_add_once(ret, limit->key);
            }
        }
    }
}

static bool holds_slot_through_pool(const struct instance *instance, const char *node)
{
    for (size_t i = 0; i < instance->device_usage.count; i++) {
        const char *holder = instance->device_usage.entries[i].value;
        cleanup_free char *pool_id = slot_holder_pool_id(holder);

        if (pool_id && text_equal(slot_holder_node(holder), node))
            return true;
    }
    return false;
}

/* NULL if the resource is not about the Instance. */
static const char *relation(const struct instance *instance, const char *node, const char *resource)
{
    if (!instance)
        return "holds";

    cleanup_free char *own = name_of_resource(instance->object.name);
    cleanup_free char *pool = name_of_resource(instance_configuration_name(instance));

    if (text_equal(resource, own))
        return "holds";
    if (text_equal(resource, pool) && holds_slot_through_pool(instance, node))
        return "may hold it, as";
    return NULL;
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
                 struct strlist *lines, struct error *err)
{
    cleanup_json struct json *pods = list_pods(session, NULL, node, err);

    if (!pods && session->status == KUBE_FORBIDDEN) {
        pods = list_pods(session, session->namespace, node, err);
        strlist_addf(lines, "(on %s, only Pods of namespace %s could be listed)", node,
                     session->namespace);
    }
    if (!pods)
        return -1;

    JSON_FOREACH(pod, pods) {
        cleanup_strlist struct strlist resources = { 0 };

        pod_list_resources(pod, &resources);
        for (size_t i = 0; i < resources.count; i++) {
            const char *verb = relation(instance, node, resources.items[i]);

            if (verb)
                strlist_addf(lines, "pod %s/%s on %s %s %s",
                             text_or(json_text_at(pod, "metadata", "namespace"), ""),
                             text_or(json_text_at(pod, "metadata", "name"), ""), node, verb,
                             resources.items[i]);
        }
    }
    return 0;
}
