#include "cli/target.h"

#include <string.h>

#include "common/base/text.h"
#include "common/kube/dns_name.h"
#include "common/model/instance.h"
#include "common/model/names.h"
#include "common/model/node.h"

static bool is_one_of(const char *kind, const char *words)
{
    cleanup_strlist struct strlist list = { 0 };

    strlist_split(&list, words, ' ');
    return strlist_contains(&list, kind);
}

int target_parse(const struct session *session, const char *word, struct target *ret,
                 struct error *err)
{
    const char *slash = strchrnul(word, '/');
    cleanup_free char *written = xstrndup(word, (size_t)(slash - word));
    cleanup_free char *kind = text_lower_cased(written);
    const char *name = *slash ? slash + 1 : "";

    if (is_dns_subdomain(name) && is_one_of(kind, "node nodes no"))
        *ret = (struct target){ &node_resource, "node", name, NULL };
    else if (is_dns_subdomain(name) &&
             is_one_of(kind, "instance instances akrii instance.akri.sh instances.akri.sh"))
        *ret = (struct target){ &instance_resource, "instance", name, session->namespace };
    else
        return error_set(err, "\"%s\" is neither node/NAME nor instance/NAME", word);
    return 0;
}

struct json *target_set_state(struct session *session, const struct target *target,
                              enum maintenance_state state, struct error *err)
{
    cleanup_free char *path = resource_path(target->resource, target->namespace, target->name);
    cleanup_json struct json *patch = json_new(JSON_OBJECT);

    manifest_set_annotation(patch, ANNOTATION_STATE, maintenance_state_name(state));
    if (state == MAINTENANCE_AVAILABLE)
        json_set(json_at(patch, "metadata", "annotations"), ANNOTATION_STATE, json_new(JSON_NULL));

    return session_call(session, (struct kube_request){ KUBE_MERGE_PATCH, path, patch }, err);
}
