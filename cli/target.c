#include "cli/target.h"

#include <string.h>

#include "cli/device_names.h"
#include "cli/site.h"
#include "common/base/text.h"
#include "common/kube/dns_name.h"
#include "common/model/instance.h"
#include "common/model/message.h"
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
    if (is_one_of(kind, "instance instances akrii instance.akri.sh instances.akri.sh device"))
        return &instance_resource;
    if (is_one_of(
            kind,
            "configuration configurations akric configuration.akri.sh configurations.akri.sh"))
        return &configuration_resource;
    return NULL;
}

const char *name_in_word(const char *word)
{
    return resource_of_word(word) ? strchr(word, '/') + 1 : word;
}

static bool may_be_instance(struct session *session, const char *name)
{
    if (!is_dns_subdomain(name))
        return false;

    cleanup_free char *path = resource_path(&instance_resource, session->namespace, name);
    cleanup_error struct error change_tells = { 0 };

    json_free(session_call(session, (struct kube_request){ KUBE_GET, path }, &change_tells));
    return session->status != KUBE_NOT_FOUND;
}

/* Leaves the name as it is unless it is a device's id. */
static int resolve_device(struct session *session, struct target *target, struct error *err)
{
    cleanup_strlist struct strlist names = { 0 };
    const char *id = target->name;
    struct site site = { 0 };

    if (may_be_instance(session, id))
        return 0;
    if (site_read(session, session->namespace, &site, err) < 0)
        return -1;

    TABLE_FOREACH(entry, site.instances) {
        const struct instance *instance = table_value(entry);

        if (device_is_called(instance->device_id, id))
            strlist_add(&names, instance->object.name);
    }

    if (names.count > 1) {
        cleanup_free char *listed = message_names(&names, MAX_LISTED);
        return error_set(err, "device \"%s\" has several Instances; choose one of %s", id, listed);
    }
    if (names.count == 0 && !is_dns_subdomain(id)) {
        session->is_misused = true;
        return error_set(err, "\"%s\" is neither an Instance's name nor a device's id", id);
    }
    if (names.count == 1) {
        strlist_add(&session->kept_names, names.items[0]);
        target->name = session->kept_names.items[session->kept_names.count - 1];
    }
    return 0;
}

int target_parse(struct session *session, const char *word, struct target *ret, struct error *err)
{
    const char *slash = strchr(word, '/');
    const char *name = slash ? slash + 1 : word;
    const struct resource *resource = slash ? resource_of_word(word) : &node_resource;

    if (resource == &instance_resource && name[0] != '\0') {
        *ret = (struct target){ resource, "instance", name, session->namespace };
        return resolve_device(session, ret, err);
    }

    if (!is_dns_subdomain(name) || resource != &node_resource) {
        session->is_misused = true;
        return error_set(err, "\"%s\" is neither node/NAME nor instance/NAME", word);
    }

    *ret = (struct target){ resource, "node", name, NULL };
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
