/* A Configuration's working Pods are replaced one at a time. Each Instance's plan says whether it
 * wants a turn and whether it is in the way; so a new leader carries on with no stored state. */
#pragma once

#include "controller/controller.h"

/* Gives one Instance its turn, unless some Instance is in the way or has yet to say. */
void roll_advance(struct controller *controller, const char *configuration_key);
