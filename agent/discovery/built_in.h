/* The table of the handlers that the agent has in itself. */
#pragma once

#include "agent/discovery/handler.h"

/* NULL, with the reason, if there is none or it is switched off. */
const struct handler *handler_find(const char *name, const struct discovery_tools *tools,
                                   struct error *err);

/* The built-in and external handlers that can be used, sorted. */
void handler_names(const struct discovery_tools *tools, struct strlist *ret);
