/* A Configuration's discoveryProperties, resolved to their values. No I/O. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"
#include "common/model/configuration.h"

struct property {
    char *name;
    struct buffer value; /* any bytes */
    bool has_value;
    bool is_secret;
};

/* Zeroed is empty. */
struct properties {
    struct property *items;
    size_t count;
};

#define cleanup_properties CLEANUP(properties_done)

extern const struct resource secret_resource;
extern const struct resource config_map_resource;

/* A Secret or ConfigMap that a property refers to. It borrows from the Configuration. */
struct reference {
    const struct resource *resource;
    const char *namespace;
    const char *name;
};

/* Sets *ret to the object, or to NULL if it does not exist. Fails if that is not known. */
typedef int reference_lookup(void *context, struct reference reference, const struct json **ret,
                             struct error *err);

/* Looks up nothing outside the Configuration's namespace and `namespaces`. No error holds a value.
 */
int properties_resolve(const struct configuration *configuration, const struct strlist *namespaces,
                       reference_lookup *lookup, void *context, struct properties *ret,
                       struct error *err);

void properties_done(struct properties *properties);
void properties_copy(const struct properties *properties, struct properties *ret);
bool properties_equal(const struct properties *a, const struct properties *b);

/* NULL if it is missing or has no value. */
const char *properties_text(const struct properties *properties, const char *name);

/* The text without any value that came from a Secret. The caller owns the result. */
char *properties_redact(const struct properties *properties, const char *text);
