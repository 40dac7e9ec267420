#include "common/model/dra.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/digest.h"
#include "common/base/text.h"
#include "common/model/names.h"

#define DEVICE_PREFIX "slot-"
#define SHORTENING_HASH_BYTES 5

static struct object *parse(const struct json *value)
{
    struct published *published = NEW(struct published);
    const struct json *annotations = json_at(value, "metadata", "annotations");
    const struct json *owner = controller_reference(value);
    const struct json *pool = json_at(value, "spec", "pool");

    object_init(&published->object, value);
    published->configuration_key =
        xstrdup(text_or(json_text_at(annotations, ANNOTATION_CONFIGURATION), ""));
    published->fingerprint = xstrdup_or_null(json_text_at(annotations, ANNOTATION_SPEC_HASH));
    published->pool_generation = json_int(json_get(pool, "generation"), 0);
    published->owner_uid = xstrdup_or_null(json_text_at(owner, "uid"));
    if (pool)
        published->instance_key = xstrdup_or_null(json_text_at(pool, "name"));
    else if (owner && published->object.namespace[0] != '\0')
        published->instance_key =
            object_key(published->object.namespace, text_or(json_text_at(owner, "name"), ""));
    return &published->object;
}

static void published_free(struct object *object)
{
    struct published *published = (struct published *)object;

    object_done(object);
    free(published->configuration_key);
    free(published->instance_key);
    free(published->owner_uid);
    free(published->fingerprint);
    free(published);
}

const struct resource device_class_resource = { DRA_API, "DeviceClass", "deviceclasses", parse,
                                                published_free };
const struct resource slice_resource = { DRA_API, "ResourceSlice", "resourceslices", parse,
                                         published_free };
const struct resource claim_template_resource = { DRA_API, "ResourceClaimTemplate",
                                                  "resourceclaimtemplates", parse, published_free };
const struct resource claim_resource = { DRA_API, "ResourceClaim", "resourceclaims" };

char *dra_class_name(const struct object *configuration)
{
    return xasprintf("%s.%s." DRA_DRIVER, configuration->name, configuration->namespace);
}

char *dra_device_name(int64_t slot)
{
    return xasprintf(DEVICE_PREFIX "%" PRId64, slot);
}

bool dra_is_attribute_name(const char *name)
{
    for (const char *at = name; *at; at++) {
        if (!isalnum((unsigned char)*at) && *at != '_')
            return false;
    }
    return name[0] != '\0' && !isdigit((unsigned char)name[0]) &&
           strlen(name) <= MAX_ATTRIBUTE_NAME_BYTES;
}

struct claimed_device *claim_devices(const struct json *claim, size_t *ret_count)
{
    struct claimed_device *devices = NULL;

    *ret_count = 0;
    JSON_FOREACH(row, json_at(claim, "status", "allocation", "devices", "results")) {
        const char *name = json_text_at(row, "device");
        struct claimed_device device = {
            .request = text_or(json_text_at(row, "request"), ""),
            .pool = text_or(json_text_at(row, "pool"), ""),
            .slot = -1,
            .is_for_admin = json_is_true(json_get(row, "adminAccess")),
        };

        if (text_starts_with(name, DEVICE_PREFIX))
            text_to_int(name + strlen(DEVICE_PREFIX), &device.slot);
        if (text_equal(json_text_at(row, "driver"), DRA_DRIVER))
            *ARRAY_APPEND(devices, *ret_count) = device;
    }
    return devices;
}

enum cdi_support runtime_cdi_support(const char *runtime)
{
    /* Of the rows that name a runtime, the last that its version reaches counts. */
    static const struct {
        const char *prefix;
        const char *from_version;
        enum cdi_support support;
    } rows[] = {
        { "containerd://", "0", CDI_ABSENT },  { "containerd://", "1.7", CDI_IF_ENABLED },
        { "containerd://", "2", CDI_PRESENT }, { "cri-o://", "0", CDI_ABSENT },
        { "cri-o://", "1.23.2", CDI_PRESENT },
    };
    enum cdi_support support = CDI_UNKNOWN;

    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        if (!text_starts_with(runtime, rows[i].prefix))
            continue;

        const char *version = runtime + strlen(rows[i].prefix);

        version += version[0] == 'v' ? 1 : 0;
        if (isdigit((unsigned char)version[0]) && strverscmp(version, rows[i].from_version) >= 0)
            support = rows[i].support;
    }
    return support;
}

char *dra_shortened_id(const char *id)
{
    if (strlen(id) <= MAX_ATTRIBUTE_VALUE_BYTES)
        return xstrdup(id);

    cleanup_free char *hash = digest_hex(id, strlen(id), SHORTENING_HASH_BYTES);
    cleanup_free char *start = text_printable(id, MAX_ATTRIBUTE_VALUE_BYTES - strlen(hash));

    return xasprintf("%s%s", start, hash);
}
