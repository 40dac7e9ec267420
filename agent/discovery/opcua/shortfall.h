/* Says which configured URLs do not answer, and why the others give too few servers. No I/O. */
#pragma once

#include "agent/discovery/finding.h"
#include "agent/discovery/opcua/settings.h"
#include "common/base/table.h"

/* targets holds a struct target for each URL. */
void opcua_describe_shortfall(const struct table *targets, const struct opcua_settings *settings,
                              struct finding *finding);
