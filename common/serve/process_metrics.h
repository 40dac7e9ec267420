#pragma once

/* The figures that every Prometheus client gives about its own process. */

void process_metrics_start(void);
void process_metrics_collect(void);
