/* Reads the Secrets and ConfigMaps that one Configuration refers to, and reads them again twice a
 * minute. It does not watch them: that would take the right to list a namespace's Secrets. */
#pragma once

#include "agent/configurations/property_sources.h"
#include "agent/inventory/probe_logins.h"
#include "common/kube/client.h"

struct references;

enum resolution {
    RESOLUTION_FAILED = -1,
    RESOLUTION_DONE,
    RESOLUTION_PENDING,
};

/* Borrowed for the references' life. */
struct references_options {
    struct kube_client *client;
    const struct strlist *namespaces; /* beside the Configuration's own */
    int64_t interval_ms;              /* of discovery */

    /* references_resolve may have another answer now. */
    void (*changed)(void *context);
    void *context;
};

struct references *references_new(const struct references_options *options);
void references_free(struct references *references);

/* From what has been read so far. It starts to read what is missing, and forgets what is unused. */
enum resolution references_resolve(struct references *references,
                                   const struct configuration *configuration,
                                   struct properties *ret, struct error *err);

/* The same for the logins of its probes, each of which is resolved by itself. */
void references_resolve_logins(struct references *references,
                               const struct configuration *configuration, struct probe_logins *ret);
