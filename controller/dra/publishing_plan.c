#include "controller/dra/publishing_plan.h"

#include <sys/param.h>

#include "common/base/text.h"
#include "common/kube/patch.h"
#include "common/model/names.h"

static struct publishing_plan plan_delete(const struct resource *resource,
                                          const struct published *stored)
{
    return (struct publishing_plan){ resource, KUBE_DELETE, &stored->object,
                                     delete_options_new(&stored->object, false) };
}

static const char *name_of(const struct json *manifest)
{
    return json_text_at(manifest, "metadata", "name");
}

/* The scheduler believes only a whole pool of the highest generation. */
static int64_t generation_for(const char *fingerprint, struct index_bucket stored)
{
    int64_t highest = 0;
    int64_t begun = 0;

    for (size_t i = 0; i < stored.count; i++) {
        const struct published *slice = stored.items[i];

        if (text_equal(slice->fingerprint, fingerprint))
            begun = MAX(begun, slice->pool_generation);
        else
            highest = MAX(highest, slice->pool_generation);
    }
    return MAX(begun, highest + 1);
}

static const struct published *find_stored(struct index_bucket stored, const char *name)
{
    for (size_t i = 0; i < stored.count; i++) {
        if (text_equal(((const struct object *)stored.items[i])->name, name))
            return stored.items[i];
    }
    return NULL;
}

struct publishing_plan plan_slices(const struct json *wanted, struct index_bucket stored)
{
    const char *fingerprint =
        json_text_at(json_first(wanted), "metadata", "annotations", ANNOTATION_SPEC_HASH);
    int64_t generation = generation_for(fingerprint, stored);
    cleanup_strlist struct strlist names = { 0 };

    JSON_FOREACH(slice, wanted) {
        const struct published *existing = find_stored(stored, name_of(slice));

        strlist_add(&names, name_of(slice));
        if (existing && text_equal(existing->fingerprint, fingerprint) &&
            existing->pool_generation == generation)
            continue;

        struct json *body = json_copy(slice);

        json_set_int(json_at(body, "spec", "pool"), "generation", generation);
        if (!existing)
            return (struct publishing_plan){ &slice_resource, KUBE_CREATE, NULL, body };
        json_set_string(json_get(body, "metadata"), "resourceVersion",
                        existing->object.resource_version);
        return (struct publishing_plan){ &slice_resource, KUBE_UPDATE, &existing->object, body };
    }

    for (size_t i = 0; i < stored.count; i++) {
        const struct published *slice = stored.items[i];

        if (!strlist_contains(&names, slice->object.name) && !slice->object.terminating)
            return plan_delete(&slice_resource, slice);
    }
    return (struct publishing_plan){ 0 };
}

struct publishing_plan plan_object(const struct resource *resource, const struct json *wanted,
                                   const struct published *stored)
{
    if (wanted && !stored)
        return (struct publishing_plan){ resource, KUBE_CREATE, NULL, json_copy(wanted) };

    /* That of an earlier Instance of the name is about to be collected. */
    bool is_right =
        wanted && text_equal(stored->owner_uid, json_text_at(controller_reference(wanted), "uid"));

    if (stored && !is_right && !stored->object.terminating)
        return plan_delete(resource, stored);
    return (struct publishing_plan){ 0 };
}
