#pragma once

#include "controller/task.h"

/* Carries out the action, taking it over, and ends the task. */
void broker_write(struct task *task, struct broker_action *action);
