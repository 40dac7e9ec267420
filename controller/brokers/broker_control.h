#pragma once

#include "controller/runtime/reconciler.h"

/* Carries out the action, taking it over, and ends the task. */
void broker_write(struct task *task, struct broker_action *action);
