#include "common/model/akri_finalizers.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/kube/dns_name.h"

static bool may_name_a_node(const char *finalizer)
{
    return is_dns_subdomain(finalizer) && !text_equal(finalizer, "orphan") &&
           !text_equal(finalizer, "kubernetes");
}

/* With a dot it could be another program's domain, unless Akri's field manager has set it. */
static bool is_certain(const struct json *metadata, const char *finalizer)
{
    cleanup_free char *manager = xasprintf("%s-fin", finalizer);

    return !strchr(finalizer, '.') ||
           json_find(json_get(metadata, "managedFields"), "manager", manager);
}

struct akri_finalizers *akri_finalizers_read(const struct json *object)
{
    const struct json *metadata = json_get(object, "metadata");
    struct akri_finalizers *finalizers = NULL;

    JSON_FOREACH(item, json_get(metadata, "finalizers")) {
        const char *finalizer = text_or(json_text(item), "");

        if (!may_name_a_node(finalizer))
            continue;

        if (!finalizers) {
            finalizers = NEW(struct akri_finalizers);
            json_to_strlist(json_get(metadata, "finalizers"), &finalizers->all);
        }
        if (is_certain(metadata, finalizer))
            strlist_add(&finalizers->certain, finalizer);
    }
    return finalizers;
}

void akri_finalizers_free(struct akri_finalizers *finalizers)
{
    if (!finalizers)
        return;

    strlist_done(&finalizers->all);
    strlist_done(&finalizers->certain);
    free(finalizers);
}
