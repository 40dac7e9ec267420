#include "common/model/user_pod.h"

#include "common/base/text.h"
#include "common/kube/dns_name.h"
#include "common/kube/object.h"
#include "common/model/names.h"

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

void pod_list_claims(const struct json *pod, struct strlist *ret)
{
    const struct json *lists[] = { json_at(pod, "spec", "resourceClaims"),
                                   json_at(pod, "status", "resourceClaimStatuses") };

    for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
        JSON_FOREACH(row, lists[i]) {
            const char *name = json_text_at(row, "resourceClaimName");

            if (name && is_dns_subdomain(name))
                strlist_add_once(ret, name);
        }
    }
}

bool pod_is_ending(const struct json *pod)
{
    const char *phase = json_text_at(pod, "status", "phase");

    return json_at(pod, "metadata", "deletionTimestamp") || text_equal(phase, "Succeeded") ||
           text_equal(phase, "Failed");
}

bool pod_is_broker(const struct json *pod)
{
    return text_equal(json_text_at(pod, "metadata", "labels", LABEL_CONTROLLER),
                      LABEL_CONTROLLER_VALUE) ||
           text_starts_with(json_text_at(controller_reference(pod), "apiVersion"), RESOURCE_PREFIX);
}

bool pod_is_replaceable(const struct json *pod)
{
    const struct json *owner = controller_reference(pod);

    /* A static Pod is owned by its Node, and runs on whatever becomes of its mirror. */
    return owner && !text_equal(json_text_at(owner, "kind"), "Node");
}
