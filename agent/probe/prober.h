#pragma once

/* Runs the probes of every device that this node sees, a bounded number at a time. */

#include "agent/agent.h"

struct prober *prober_new(struct agent *agent);
void prober_free(struct prober *prober);

/* Starts, restarts or stops probes to match the device and its Configuration. */
void prober_review(struct prober *prober, const char *instance_key);

/* Adds this node's rows for the Instance. A probe that has reached no threshold has none. */
void prober_rows(const struct prober *prober, const char *instance_key, struct probe_rows *ret);
/* The name of a probe of this Instance whose state is Failed, or NULL. */
const char *prober_failing(const struct prober *prober, const char *instance_key);

void prober_collect_metrics(const struct prober *prober);
