#include "common/kube/patch.h"

#include "common/base/buffer.h"
#include "common/base/text.h"

static char *pointer_to(const char *path, const char *key)
{
    struct buffer pointer = { 0 };

    buffer_printf(&pointer, "%s%s", path, key ? "/" : "");
    for (const char *at = key; at && *at; at++) {
        if (*at == '~')
            buffer_add(&pointer, "~0");
        else if (*at == '/')
            buffer_add(&pointer, "~1");
        else
            buffer_add_bytes(&pointer, at, 1);
    }
    return buffer_take(&pointer);
}

static void add_operation(struct json *patch, const char *name, const char *path, const char *key,
                          struct json *value)
{
    struct json *operation = json_append(patch, json_new(JSON_OBJECT));
    cleanup_free char *pointer = pointer_to(path, key);

    json_set_string(operation, "op", name);
    json_set_string(operation, "path", pointer);
    if (value)
        json_set(operation, "value", value);
}

struct json *patch_new(const struct object *object)
{
    struct json *patch = json_new(JSON_ARRAY);

    patch_test(patch, "/metadata/uid", NULL, json_new_string(object->uid));
    return patch;
}

void patch_require_version(struct json *patch, const struct object *object)
{
    patch_test(patch, "/metadata/resourceVersion", NULL, json_new_string(object->resource_version));
}

bool patch_has_changes(const struct json *patch)
{
    JSON_FOREACH(operation, patch) {
        if (!text_equal(json_text_at(operation, "op"), "test"))
            return true;
    }
    return false;
}

void patch_add(struct json *patch, const char *path, const char *key, struct json *value)
{
    add_operation(patch, "add", path, key, value);
}

void patch_replace(struct json *patch, const char *path, struct json *value)
{
    add_operation(patch, "replace", path, NULL, value);
}

void patch_test(struct json *patch, const char *path, const char *key, struct json *value)
{
    add_operation(patch, "test", path, key, value);
}

void patch_remove(struct json *patch, const char *path, const char *key)
{
    add_operation(patch, "remove", path, key, NULL);
}

void patch_remove_element(struct json *patch, const char *path, size_t index, const char *expected)
{
    cleanup_free char *position = xasprintf("%zu", index);

    patch_test(patch, path, position, json_new_string(expected));
    patch_remove(patch, path, position);
}

void patch_append_row(struct json *patch, const struct object *object, const char *path,
                      bool *has_list, struct json *row)
{
    /* Or we could replace a list that another has just made. */
    if (!*has_list) {
        patch_require_version(patch, object);
        patch_add(patch, path, NULL, json_new(JSON_ARRAY));
        *has_list = true;
    }
    patch_add(patch, path, "-", row);
}

char *patch_require_row(struct json *patch, const char *path, size_t index, const char *node)
{
    char *row = xasprintf("%s/%zu", path, index);

    patch_test(patch, row, "node", json_new_string(node));
    return row;
}

struct json *merge_patch_new(const struct object *object)
{
    struct json *patch = json_new(JSON_OBJECT);
    struct json *metadata = json_ensure(patch, "metadata", JSON_OBJECT);

    json_set_string(metadata, "resourceVersion", object->resource_version);
    return patch;
}

struct json *delete_options_new(const struct object *object, bool require_version)
{
    struct json *options = json_new(JSON_OBJECT);
    struct json *preconditions = json_ensure(options, "preconditions", JSON_OBJECT);

    json_set_string(preconditions, "uid", object->uid);
    if (require_version)
        json_set_string(preconditions, "resourceVersion", object->resource_version);
    /* The default for a Job would leave its Pods behind. */
    json_set_string(options, "propagationPolicy", "Background");
    return options;
}

struct json *eviction_new(const struct object *pod, bool is_dry_run)
{
    static const struct resource evictions = { "policy/v1", "Eviction" };
    struct json *eviction = manifest_new(&evictions, pod->namespace, pod->name);
    struct json *options = json_set(eviction, "deleteOptions", delete_options_new(pod, false));

    if (is_dry_run)
        json_append(json_ensure(options, "dryRun", JSON_ARRAY), json_new_string("All"));
    return eviction;
}
