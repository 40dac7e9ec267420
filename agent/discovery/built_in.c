#include "agent/discovery/built_in.h"

#include "agent/discovery/debug_echo.h"
#include "agent/discovery/external/registry.h"
#include "agent/discovery/mdns/handler.h"
#include "agent/discovery/mqtt/handler.h"
#include "agent/discovery/onvif/handler.h"
#include "agent/discovery/opcua/handler.h"
#include "agent/discovery/scan/handler.h"
#include "agent/discovery/static.h"
#include "agent/discovery/udev/handler.h"
#include "common/base/text.h"

static const struct handler *const built_in[] = {
    &debug_echo_handler, &mdns_handler, &mqtt_handler,   &onvif_handler,
    &opcua_handler,      &scan_handler, &static_handler, &udev_handler,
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
