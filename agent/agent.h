/* Makes the agent's parts and wires them together. These make the daemon. */
#pragma once

#include "common/serve/daemon.h"

/* settings is a struct agent_settings. */
void *agent_start(const struct daemon_environment *environment, void *settings);
const char *agent_why_not_ready(void *state);
void agent_collect_metrics(void *state);
void agent_stop(void *state, void (*stopped)(void *context), void *context);
void agent_free(void *state);
