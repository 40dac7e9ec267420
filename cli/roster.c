#include "cli/roster.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/model/names.h"

/* A holder's clock may be hours off. The API server notes by its own when each field was set. */
static int64_t renewed_ms(const struct json *lease)
{
    JSON_FOREACH(entry, json_at(lease, "metadata", "managedFields")) {
        if (json_at(entry, "fieldsV1", "f:spec", "f:renewTime") && json_get(entry, "time"))
            return timestamp_parse(json_text_at(entry, "time"));
    }
    return timestamp_parse(json_text_at(lease, "spec", "renewTime"));
}

int64_t lease_silence_ms(const struct session *session, const struct json *lease)
{
    return MAX(session_now_ms(session) - renewed_ms(lease), 0);
}

static struct json *list_leases(struct session *session, const char *namespace, struct error *err)
{
    cleanup_free char *collection = resource_path(&agent_lease_resource, namespace, NULL);
    cleanup_free char *path =
        xasprintf("%s?fieldSelector=metadata.namespace!%%3Dkube-node-lease", collection);

    return session_list(session,
                        (struct kube_request){ .path = path, .keeps_managed_fields = true }, err);
}

static int compare_nodes(const void *a, const void *b)
{
    const struct registration *left = a;
    const struct registration *right = b;

    return strcmp(left->lease->node, right->lease->node);
}

int roster_read_in(struct session *session, const char *namespace, struct roster *ret,
                   struct error *err)
{
    cleanup_json struct json *leases = list_leases(session, namespace, err);

    if (!leases && !namespace && session->status == KUBE_FORBIDDEN)
        leases = list_leases(session, DEFAULT_NAMESPACE, err);
    if (!leases)
        return -1;

    JSON_FOREACH(value, leases) {
        struct agent_lease *lease = (struct agent_lease *)agent_lease_resource.parse(value);

        if (lease->node)
            *ARRAY_APPEND(ret->items, ret->count) =
                (struct registration){ lease, lease_silence_ms(session, value) };
        else
            agent_lease_resource.free(&lease->object);
    }

    ARRAY_SORT(ret->items, ret->count, compare_nodes);
    return 0;
}

int roster_read(struct session *session, struct roster *ret, struct error *err)
{
    const struct options *options = session->options;

    return roster_read_in(session, options->all_namespaces ? NULL : options->namespace, ret, err);
}

int roster_read_all(struct session *session, struct roster *ret, struct error *err)
{
    return roster_read_in(session, NULL, ret, err);
}

void roster_done(struct roster *roster)
{
    for (size_t i = 0; i < roster->count; i++)
        agent_lease_resource.free(&roster->items[i].lease->object);
    free(roster->items);
}

bool registration_is_lost(const struct registration *registration)
{
    return registration->silent_ms > registration->lease->duration_ms;
}
