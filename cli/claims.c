#include "cli/claims.h"

#include "cli/claim_explanation.h"

#include "common/model/dra.h"
#include "common/model/user_pod.h"

struct json *claim_read(struct session *session, const char *namespace, const char *name,
                        struct error *err)
{
    cleanup_free char *path = resource_path(&claim_resource, namespace, name);

    return session_call(session, (struct kube_request){ KUBE_GET, path }, err);
}

int claims_list_instances(struct session *session, const struct json *pod, struct strlist *ret,
                          struct error *err)
{
    cleanup_strlist struct strlist names = { 0 };

    pod_list_claims(pod, &names);
    for (size_t i = 0; i < names.count; i++) {
        cleanup_error struct error problem = { 0 };
        cleanup_json struct json *claim = claim_read(
            session, json_text_at(pod, "metadata", "namespace"), names.items[i], &problem);
        size_t count = 0;
        cleanup_free struct claimed_device *devices = claim_devices(claim, &count);

        if (!claim && session->status != KUBE_NOT_FOUND)
            return error_set(err, "read ResourceClaim %s: %s", names.items[i], problem.message);
        for (size_t k = 0; k < count; k++)
            strlist_add_once(ret, devices[k].pool);
    }
    return 0;
}

/* NULL for whoever may not. */
static struct json *list_everywhere(struct session *session, const struct resource *resource,
                                    const char *query)
{
    cleanup_free char *collection = resource_path(resource, NULL, NULL);
    cleanup_free char *path = xasprintf("%s%s", collection, query);
    cleanup_error struct error forbidden = { 0 };

    return session_list(session, (struct kube_request){ .path = path }, &forbidden);
}

void claim_explain(struct session *session, const struct json *claim, struct site site,
                   struct strlist *lines)
{
    cleanup_json struct json *slices =
        list_everywhere(session, &slice_resource, "?fieldSelector=spec.driver%3D" DRA_DRIVER);
    cleanup_json struct json *claims = list_everywhere(session, &claim_resource, "");

    explain_claim(claim, &(struct claim_site){ site, slices, claims }, lines);
}
