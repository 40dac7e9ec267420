#include "agent/discovery/launch.h"

#include <stdlib.h>

#include "agent/discovery/built_in.h"
#include "agent/discovery/details.h"
#include "agent/discovery/external/registry.h"
#include "agent/discovery/external/streams.h"

struct launch *launch_new(const struct handler_host *host, void *owner, const char *handler_name,
                          const char *details, const struct properties *properties)
{
    struct launch *launch = NEW(struct launch);

    launch->host = *host;
    launch->host.properties = &launch->properties;
    launch->owner = owner;
    launch->handler_name = xstrdup(handler_name);
    launch->details = xstrdup(details);
    properties_copy(properties, &launch->properties);
    return launch;
}

void launch_free(struct launch *launch)
{
    if (!launch)
        return;

    launch_stop(launch);
    properties_done(&launch->properties);
    free(launch->handler_name);
    free(launch->details);
    free(launch);
}

static void start_built_in(struct launch *launch)
{
    const struct handler_host *host = &launch->host;
    cleanup_error struct error err = { 0 };
    const struct handler *handler = handler_find(launch->handler_name, host->tools, &err);

    if (!handler) {
        host->failed(host, REASON_HANDLER_NOT_FOUND, err.message);
        return;
    }

    cleanup_json struct json *details = details_parse(launch->details, &err);
    launch->stop_run = handler->stop;
    if (details)
        launch->run = handler->start(host, details, &launch->details_notes, &err);
    if (!launch->run) {
        error_wrap(&err, "discoveryDetails");
        host->failed(host, REASON_INVALID_DETAILS, err.message);
    }
}

void launch_start(struct launch *launch)
{
    if (launch->run)
        return;

    strlist_done(&launch->details_notes);
    if (registry_count(launch->host.tools->registry, launch->handler_name) == 0) {
        start_built_in(launch);
        return;
    }
    launch->run = streams_start(&launch->host, launch->handler_name, launch->details);
    launch->stop_run = streams_stop;
}

void launch_stop(struct launch *launch)
{
    if (launch->run)
        launch->stop_run(STEAL(launch->run));
    strlist_done(&launch->details_notes);
}
