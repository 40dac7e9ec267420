#include "agent/discovery/handler.h"

#include "agent/discovery/debug_echo.h"
#include "agent/discovery/udev/handler.h"
#include "common/base/text.h"

static const struct handler *const built_in[] = {
    &debug_echo_handler,
    &udev_handler,
};

void finding_done(struct finding *finding)
{
    device_list_done(&finding->devices);
    strlist_done(&finding->notes);
}

static const char *why_disabled(const struct handler *handler,
                                const struct discovery_settings *settings)
{
    return handler->why_disabled ? handler->why_disabled(settings) : NULL;
}

void handler_names(const struct discovery_settings *settings, struct strlist *ret)
{
    for (size_t i = 0; i < ARRAY_LEN(built_in); i++) {
        if (!why_disabled(built_in[i], settings))
            strlist_add(ret, built_in[i]->name);
    }
}

const struct handler *handler_find(const char *name, const struct discovery_settings *settings,
                                   struct error *err)
{
    for (size_t i = 0; i < ARRAY_LEN(built_in); i++) {
        if (!text_equal(built_in[i]->name, name))
            continue;
        if (!why_disabled(built_in[i], settings))
            return built_in[i];

        error_set(err, "handler %s is switched off; %s", name, why_disabled(built_in[i], settings));
        return NULL;
    }

    cleanup_strlist struct strlist names = { 0 };
    handler_names(settings, &names);
    cleanup_free char *known = strlist_join(&names, ", ");

    if (text_is_empty(name))
        error_set(err, "spec.discoveryHandler.name is missing; this agent has %s", known);
    else
        error_set(err, "there is no handler named \"%s\"; this agent has %s", name, known);
    return NULL;
}
