#include "common/model/manifest_file.h"

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/json/yaml.h"
#include "common/model/configuration.h"

bool manifest_is_configuration(const struct json *object)
{
    return text_equal(json_text_at(object, "kind"), configuration_resource.kind);
}

static void add_objects(const struct json *document, const char *namespace, struct json *objects)
{
    const struct json *items =
        json_is(document, JSON_ARRAY) ? document : json_get(document, "items");

    JSON_FOREACH(item, items)
        add_objects(item, namespace, objects);
    if (items || !json_is(document, JSON_OBJECT))
        return;

    struct json *metadata =
        json_ensure(json_append(objects, json_copy(document)), "metadata", JSON_OBJECT);
    if (metadata && text_is_empty(json_text_at(metadata, "namespace")))
        json_set_string(metadata, "namespace", namespace);
}

/* What the API server would have refused; the model reads such things as absent. */
static int check_shape(const struct json *object, struct error *err)
{
    const struct json *handler = json_at(object, "spec", "discoveryHandler");
    const struct json *details = json_get(handler, "discoveryDetails");

    if (text_is_empty(json_text_at(object, "metadata", "name")))
        return yaml_error(err, object, "the Configuration has no metadata.name");
    if (!json_is_absent(details) && !json_text(details))
        return yaml_error(
            err, details,
            "discoveryDetails is %s; expected a string, as after \"discoveryDetails: |\"",
            json_describe(details));
    return 0;
}

static int check_configurations(const struct json *objects, const char *path, struct error *err)
{
    size_t count = 0;

    JSON_FOREACH(object, objects) {
        if (!manifest_is_configuration(object))
            continue;
        if (check_shape(object, err) < 0)
            return error_wrap(err, "%s", path);
        count++;
    }
    return count > 0 ? 0 : error_set(err, "%s holds nothing of kind Configuration", path);
}

struct json *manifest_file_read(const char *path, const char *namespace, struct strlist *notes,
                                struct error *err)
{
    cleanup_buffer struct buffer content = { 0 };

    if (file_read(text_equal(path, "-") ? "/dev/stdin" : path, &content, err) < 0)
        return NULL;

    cleanup_json struct json *documents =
        yaml_parse_manifests(buffer_text(&content), content.length, notes, err);
    if (!documents) {
        error_wrap(err, "%s", path);
        return NULL;
    }

    cleanup_json struct json *objects = json_new(JSON_ARRAY);
    add_objects(documents, namespace, objects);
    return check_configurations(objects, path, err) < 0 ? NULL : STEAL(objects);
}
