#include "controller/runtime/takeover.h"

#include "common/kube/patch.h"
#include "controller/runtime/reconciler.h"

bool takeover_remove_finalizers(struct controller *controller, enum watched watched,
                                const char *key, const struct akri_finalizers *finalizers)
{
    if (!finalizers)
        return false;

    const struct cache *nodes = controller_cache(controller, WATCHED_NODES);
    cleanup_json struct json *patch =
        patch_new(cache_get(controller_cache(controller, watched), key));

    /* From the end, so that the indexes stay right. */
    for (size_t i = finalizers->all.count; i > 0; i--) {
        const char *name = finalizers->all.items[i - 1];

        if (strlist_contains(&finalizers->certain, name) || cache_get(nodes, name))
            patch_remove_element(patch, "/metadata/finalizers", i - 1, name);
    }
    if (!patch_has_changes(patch))
        return false;

    task_patch(task_new(controller, watched, key), TARGET_FINALIZERS, KUBE_JSON_PATCH, "", patch);
    return true;
}
