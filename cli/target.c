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

const struct resource *resource_of_word(const char *word)
{
    cleanup_free char *written = xstrndup(word, strcspn(word, "/"));
    cleanup_free char *kind = text_lower_cased(written);

    if (!strchr(word, '/'))
        return NULL;
    if (is_one_of(kind, "node nodes no"))
        return &node_resource;
    if (is_one_of(kind, "instance instances akrii instance.akri.sh instances.akri.sh"))
        return &instance_resource;
    if (is_one_of(
            kind,
            "configuration configurations akric configuration.akri.sh configurations.akri.sh"))
        return &configuration_resource;
    return NULL;
}

int target_parse(struct session *session, const char *word, struct target *ret, struct error *err)
{
    const char *slash = strchr(word, '/');
    const char *name = slash ? slash + 1 : word;
    const struct resource *resource = slash ? resource_of_word(word) : &node_resource;

    if (!is_dns_subdomain(name) || !resource || resource == &configuration_resource) {
        session->is_misused = true;
        return error_set(err, "\"%s\" is neither node/NAME nor instance/NAME", word);
    }

    if (resource == &node_resource)
        *ret = (struct target){ resource, "node", name, NULL };
    else
        *ret = (struct target){ resource, "instance", name, session->namespace };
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
