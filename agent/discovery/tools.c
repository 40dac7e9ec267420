#include "agent/discovery/tools.h"

#include "agent/discovery/external/registry.h"
#include "common/http/transport.h"

void discovery_tools_init(struct discovery_tools *tools, struct event_base *loop,
                          const struct discovery_settings *settings)
{
    *tools = (struct discovery_tools){
        .loop = loop,
        .settings = settings,
        .dialer = dialer_new(loop),
        .http = http_transport_new(loop),
        .registry = registry_new(settings->handlers_directory),
    };
}

void discovery_tools_done(struct discovery_tools *tools)
{
    registry_free(tools->registry);
    http_transport_free(tools->http);
    dialer_free(tools->dialer);
}
