/* A discovery handler: a way to find one kind of device. */
#pragma once

#include "agent/discovery/finding.h"
#include "agent/discovery/properties.h"
#include "agent/discovery/tools.h"
#include "common/model/condition.h"

/* It outlives the run. None of its functions stops the run before it returns. */
struct handler_host {
    const struct discovery_tools *tools;
    const struct properties *properties;

    /* May take the devices out of the finding. */
    void (*found)(const struct handler_host *host, struct finding *finding);

    /* It cannot look at all, and goes on trying. reason is one of Started's. */
    void (*failed)(const struct handler_host *host, const char *reason, const char *cause);

    /* Whether the device has an Instance with this node in it, perhaps from before a restart. */
    bool (*is_known)(const struct handler_host *host, const char *id, bool shared);

    /* Adds the ids of all such devices that are shared. */
    void (*list_known)(const struct handler_host *host, struct strlist *ret);
};

struct handler {
    const char *name;

    /* Why it is switched off, or NULL. The function may be NULL too. */
    const char *(*why_disabled)(const struct discovery_settings *settings);

    /* Reads the details, which are a map, and returns a run that reports to the host from the
     * event loop. NULL means bad details. What is worth a remark goes into *notes. */
    void *(*start)(const struct handler_host *host, const struct json *details,
                   struct strlist *notes, struct error *err);
    void (*stop)(void *run);
};
