/* Counts the cluster for /metrics. Only the leader does, so that sums over replicas are right. */
#pragma once

#include "controller/liveness/agent_monitor.h"

void metrics_count_cluster(const struct informers *informers, const struct agent_monitor *agents,
                           bool leads);
