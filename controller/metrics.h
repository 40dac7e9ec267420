/* Counts the cluster for /metrics. Only the leader does, so that sums over replicas are right. */
#pragma once

#include "controller/liveness/agent_monitor.h"

void metrics_count_cluster(const struct informers *informers, const struct agent_monitor *agents,
                           bool leads);

/* A series for each device, which is too many for a large fleet. */
void metrics_list_devices(const struct informers *informers, bool leads);
