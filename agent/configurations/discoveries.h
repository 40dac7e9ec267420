/* Keeps one discovery running for each Configuration that applies to this node. */
#pragma once

#include "agent/agent.h"
#include "common/model/agent_lease.h"

/* Starts, reconfigures and stops discoveries to match the caches. */
void discoveries_sync(struct agent *agent);
void discoveries_stop(struct agent *agent);

/* The registry's `changed`. */
void discoveries_on_handlers_changed(void *agent, const char *name);

/* The Lease's `describe`. */
void discoveries_describe(void *agent, const struct agent_record *inherited,
                          struct agent_record *ret);
