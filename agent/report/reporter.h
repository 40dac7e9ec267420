/* Works off the queue of Instance keys: asks report_plan_compute and sends what it says. */
#pragma once

#include "agent/agent.h"

/* Why an Instance has not been written for several tries. */
struct report_problem {
    char *configuration_key;
    const char *reason; /* for the Configuration's Ready */
    char *message;
};

void report_problem_free(void *problem);

/* The work queue's function. */
void reporter_work(void *agent, const char *key);

/* Queues every Instance that this node sees or is a member of; configuration_key may be NULL. */
void reporter_queue_all(struct agent *agent, const char *configuration_key);
