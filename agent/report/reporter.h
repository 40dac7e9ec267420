/* Works off the queue of Instance keys: asks report_plan_compute and sends what it says. */
#pragma once

#include "agent/agent.h"

/* The work queue's function. */
void reporter_work(void *agent, const char *key);

/* Queues every Instance that this node sees or is a member of; configuration_key may be NULL. */
void reporter_queue_all(struct agent *agent, const char *configuration_key);
