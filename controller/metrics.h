#pragma once

/* Counts the cluster for /metrics. Only the leader does, so that sums over replicas are right. */

void controller_collect_metrics(void *controller);
