#include "agent/configurations/property_sources.h"

#include "common/base/digest.h"
#include "common/base/text.h"

const struct resource secret_resource = { "v1", "Secret", "secrets" };
const struct resource config_map_resource = { "v1", "ConfigMap", "configmaps" };

/* Returns 1 if the object has the key, 0 if not, and -1 on failure. */
static int read_key(const struct json *object, bool is_secret, const char *key, struct buffer *ret,
                    struct error *err)
{
    /* stringData is in a Secret only as people write it, never as the API server returns it. */
    const char *plain = json_text_at(object, is_secret ? "stringData" : "data", key);
    const char *encoded = json_text_at(object, is_secret ? "data" : "binaryData", key);

    if (plain)
        buffer_add(ret, plain);
    else if (encoded && base64_decode_bytes(encoded, ret, err) < 0)
        return error_wrap(err, "key %s", key);
    return plain || encoded ? 1 : 0;
}

struct resolver {
    const char *own_namespace;
    const struct strlist *namespaces;
    reference_lookup *lookup;
    void *context;
};

static int resolve_reference(const struct resolver *resolver, const char *name,
                             const struct json *source, struct properties *properties,
                             struct error *err)
{
    bool is_secret = !json_is_absent(json_get(source, "secretKeyRef"));
    const struct json *selector = json_get(source, is_secret ? "secretKeyRef" : "configMapKeyRef");
    const char *key = json_text_at(selector, "key");
    struct reference reference = {
        .resource = is_secret ? &secret_resource : &config_map_resource,
        .namespace = text_or(json_text_at(selector, "namespace"), resolver->own_namespace),
        .name = json_text_at(selector, "name"),
    };

    if (text_is_empty(reference.name) || text_is_empty(key))
        return error_set(err, "its reference needs a name and a key");

    cleanup_free char *what =
        xasprintf("%s %s/%s", reference.resource->kind, reference.namespace, reference.name);
    if (!text_equal(reference.namespace, resolver->own_namespace) &&
        !strlist_contains(resolver->namespaces, reference.namespace))
        return error_set(
            err, "%s is in another namespace, which the agent's --secret-namespaces does not list",
            what);

    const struct json *object = NULL;
    cleanup_buffer struct buffer value = { 0 };
    if (resolver->lookup(resolver->context, reference, &object, err) < 0)
        return error_wrap(err, "%s cannot be read", what);

    int found = read_key(object, is_secret, key, &value, err);
    if (found < 0)
        return error_wrap(err, "%s", what);
    if (found)
        properties_set(properties, name, &value, is_secret);
    if (found || json_is_true(json_get(selector, "optional")))
        return 0;
    return object ? error_set(err, "%s has no key %s", what, key)
                  : error_set(err, "%s does not exist", what);
}

int properties_resolve(const struct configuration *configuration, const struct strlist *namespaces,
                       reference_lookup *lookup, void *context, struct properties *ret,
                       struct error *err)
{
    struct resolver resolver = { configuration->object.namespace, namespaces, lookup, context };
    cleanup_properties struct properties resolved = { 0 };
    cleanup_error struct error problem = { 0 };
    int result = 0;

    /* It goes on after a failure, so that all references are looked up together. */
    JSON_FOREACH(item, configuration->discovery_properties) {
        const char *name = text_or(json_text_at(item, "name"), "");
        const struct json *source = json_get(item, "valueFrom");
        cleanup_buffer struct buffer value = { 0 };

        buffer_add(&value, text_or(json_text_at(item, "value"), ""));
        if (json_is_absent(source))
            properties_set(&resolved, name, json_text_at(item, "value") ? &value : NULL, false);
        else if (resolve_reference(&resolver, name, source, &resolved, &problem) < 0 && result == 0)
            result = error_set(err, "discovery property %s: %s", name, problem.message);
    }
    if (result < 0)
        return -1;

    properties_copy(&resolved, ret);
    return 0;
}

static int resolve_login_key(const struct resolver *resolver, const char *name, const char *secret,
                             const char *key, struct properties *properties, struct error *err)
{
    cleanup_json struct json *source = json_new(JSON_OBJECT);
    struct json *selector = json_set(source, "secretKeyRef", json_new(JSON_OBJECT));

    json_set_string(selector, "name", secret);
    json_set_string(selector, "key", key);
    return resolve_reference(resolver, name, source, properties, err);
}

int login_resolve(const struct login_reference *login, const char *namespace,
                  reference_lookup *lookup, void *context, struct properties *ret,
                  struct error *err)
{
    struct resolver resolver = { namespace, &(struct strlist){ 0 }, lookup, context };
    cleanup_properties struct properties resolved = { 0 };
    const char *secret = login->secret_name;

    if (resolve_login_key(&resolver, "username", secret, login->username_key, &resolved, err) < 0 ||
        resolve_login_key(&resolver, "password", secret, login->password_key, &resolved, err) < 0)
        return error_wrap(err, "its login");

    properties_copy(&resolved, ret);
    return 0;
}
