/* Runs one Configuration's handler on this node.
 *
 * A bad edit stops nothing: until new settings have given a result, the last good ones are kept,
 * and run in their place whenever they fail. With none of those, all is "could not tell". */
#pragma once

#include "agent/discovery/handler.h"

struct discovery;

/* None is called from inside a function of this header. */
struct discovery_listener {
    /* It may take the devices out of the finding. */
    void (*found)(void *context, struct finding *finding);

    /* discovery_status may have another answer now. */
    void (*status_changed)(void *context);

    /* As for a handler's host. Both may be NULL. */
    bool (*is_known)(void *context, const char *id, bool shared);
    void (*list_known)(void *context, struct strlist *ret);
    void *context;
};

/* The discovery copies what it needs. */
struct discovery_request {
    int64_t generation;
    const char *handler_name;
    const char *details;
    const struct properties *properties; /* NULL while they are being read */

    /* Why the handler must not run, with a static reason of Started. It may if this is NULL. */
    const char *block_cause;
    const char *block_reason;
    bool blocks_last_good; /* then the last good settings must not run either */
};

struct discovery_status {
    int64_t generation; /* of the request that it is about */
    const char *reason; /* of Started */
    char *cause;        /* of a failure; NULL otherwise */
    struct strlist notes;
    struct search search;
    char *blindness;              /* why it runs and yet can find nothing, or NULL */
    struct properties properties; /* the latest, for hiding their Secrets */
};

/* `key` is the Configuration's, for logs and metrics. */
struct discovery *discovery_new(const struct discovery_tools *tools, const char *key,
                                const struct discovery_listener *listener);
void discovery_free(struct discovery *discovery);

/* Restarts the handler only if the change concerns it. */
void discovery_configure(struct discovery *discovery, const struct discovery_request *request);

/* External handlers of this name have come or gone. */
void discovery_handlers_changed(struct discovery *discovery, const char *name);

/* Borrowed. NULL until the handler has succeeded or failed once. */
const struct discovery_status *discovery_status(const struct discovery *discovery);

/* Drops the series of Configurations that have this name. */
void discovery_forget_metrics(const char *name);
