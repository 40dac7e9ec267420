/* Draws one finding from all that the configured URLs have said. No I/O. */
#pragma once

#include "agent/discovery/opcua/target.h"

/* targets holds a struct target for each URL, in the order of the details. */
void opcua_summarize(const struct table *targets, const struct handler_host *host,
                     struct finding *finding);
