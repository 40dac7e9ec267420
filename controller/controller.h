/* Makes the controller's parts, wires them, and lets them work only while it leads and is in sync.
 * No part includes this header. */
#pragma once

#include "common/serve/daemon.h"

#define CONTROLLER_NAME "vigla-controller"

struct controller_settings {
    const char *host; /* tells this process from others, in Events and in the election */
    int64_t grace_ms;
    int64_t settle_ms;
    bool leader_elect;
    int64_t leader_lease_ms;
    bool device_metrics;
};

/* These make the daemon. */
void *controller_start(const struct daemon_environment *environment, void *settings);
const char *controller_why_not_ready(void *state);
void controller_collect_metrics(void *state);
void controller_stop(void *state, void (*stopped)(void *context), void *context);
void controller_free(void *state);
