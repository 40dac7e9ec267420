#include "common/model/inquiry.h"

#include <stdlib.h>

static struct object *parse(const struct json *value)
{
    struct inquiry *inquiry = NEW(struct inquiry);

    object_init(&inquiry->object, value);
    inquiry->includes_virtual = json_is_true(json_at(value, "spec", "includeVirtual"));
    inquiry->is_answered = json_is_true(json_at(value, "status", "answered"));
    if (!inquiry->is_answered)
        inquiry->configuration = json_copy(json_at(value, "spec", "configuration"));
    return &inquiry->object;
}

static void inquiry_free(struct object *object)
{
    struct inquiry *inquiry = (struct inquiry *)object;

    object_done(object);
    json_free(inquiry->configuration);
    free(inquiry);
}

const struct resource inquiry_resource = {
    .api_version = "devices.vigla/v1",
    .kind = "Inquiry",
    .plural = "inquiries",
    .parse = parse,
    .free = inquiry_free,
    .is_custom = true,
};
