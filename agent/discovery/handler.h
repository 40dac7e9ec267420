/* A discovery handler: a way to find one kind of device. */
#pragma once

#include <stdint.h>

#include "agent/discovery/device.h"
#include "common/base/error.h"
#include "common/json/json.h"

struct event_base;

struct discovery_settings {
    int64_t interval_ms; /* for handlers that must poll, and between restarts of one that fails */
    int64_t patience_ms; /* how long the last result stands without a new one */
    bool debug_echo_enabled;
    bool debug_echo_shared;
    const char *debug_echo_file;
};

struct finding {
    struct device_list devices; /* all of them, every time */
    bool shared;                /* other nodes may see the same devices */
    struct strlist notes;       /* for the user, in the Started message */
};

#define cleanup_finding CLEANUP(finding_done)

void finding_done(struct finding *finding);

/* It outlives the run. Neither function stops the run before it returns. */
struct handler_host {
    struct event_base *loop;
    const struct discovery_settings *settings;

    /* May take the devices out of the finding. */
    void (*found)(const struct handler_host *host, struct finding *finding);
    void (*failed)(const struct handler_host *host, const char *cause);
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

/* NULL, with the reason, if there is no such handler or it is switched off. */
const struct handler *handler_find(const char *name, const struct discovery_settings *settings,
                                   struct error *err);
void handler_names(const struct discovery_settings *settings, struct strlist *ret);
