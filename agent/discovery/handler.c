#include "agent/discovery/handler.h"

#include "agent/discovery/debug_echo.h"
#include "agent/discovery/external/registry.h"
#include "agent/discovery/onvif/handler.h"
#include "agent/discovery/opcua/handler.h"
#include "agent/discovery/static.h"
#include "agent/discovery/udev/handler.h"
#include "common/base/text.h"
#include "common/http/transport.h"

static const struct handler *const built_in[] = {
    &debug_echo_handler, &onvif_handler, &opcua_handler, &static_handler, &udev_handler,
};

static const char *why_disabled(const struct handler *handler,
                                const struct discovery_settings *settings)
{
    return handler->why_disabled ? handler->why_disabled(settings) : NULL;
}

void handler_names(const struct discovery_tools *tools, struct strlist *ret)
{
    for (size_t i = 0; i < ARRAY_LEN(built_in); i++) {
        if (!why_disabled(built_in[i], tools->settings))
            strlist_add(ret, built_in[i]->name);
    }
    for (size_t i = 0; i < tools->registry->count; i++)
        strlist_add_once(ret, tools->registry->items[i].name);
    strlist_sort(ret);
}

const struct handler *handler_find(const char *name, const struct discovery_tools *tools,
                                   struct error *err)
{
    for (size_t i = 0; i < ARRAY_LEN(built_in); i++) {
        if (!text_equal(built_in[i]->name, name))
            continue;

        const char *why = why_disabled(built_in[i], tools->settings);
        if (!why)
            return built_in[i];
        error_set(err, "handler %s is switched off; %s", name, why);
        return NULL;
    }

    cleanup_strlist struct strlist names = { 0 };
    handler_names(tools, &names);
    cleanup_free char *known = strlist_join(&names, ", ");

    if (text_is_empty(name))
        error_set(err, "spec.discoveryHandler.name is missing; this agent has %s", known);
    else
        error_set(err, "there is no handler named \"%s\"; this agent has %s", name, known);
    if (tools->registry->problem)
        error_set(err, "%s, and external ones cannot register (%s)", err->message,
                  tools->registry->problem);
    return NULL;
}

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
