/* Counts what this node sees and holds, for /metrics. */
#pragma once

#include "agent/slots/slots.h"

void metrics_count_devices(const struct inventory *inventory, const struct slots *slots);
