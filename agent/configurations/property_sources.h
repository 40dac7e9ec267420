/* Resolves discoveryProperties and probes' logins from Secrets and ConfigMaps that the caller has
 * read. No I/O. */
#pragma once

#include "agent/discovery/properties.h"
#include "common/model/configuration.h"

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

/* Sets the properties username and password, or neither. */
int login_resolve(const struct login_reference *login, const char *namespace,
                  reference_lookup *lookup, void *context, struct properties *ret,
                  struct error *err);
