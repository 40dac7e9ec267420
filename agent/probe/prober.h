/* Runs the probes of every device in the inventory, a bounded number at a time, and puts their
 * results back there. */
#pragma once

#include "agent/inventory/inventory.h"
#include "agent/probe/check.h"

struct prober;

/* Make it before the inventory's other listeners, so that they see its rows. */
struct prober *prober_new(struct inventory *inventory, const struct check_tools *tools);
void prober_free(struct prober *prober);

void prober_collect_metrics(const struct prober *prober);
