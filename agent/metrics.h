#pragma once

/* Counts what this node sees and holds, for /metrics. */

void agent_collect_metrics(void *agent);
