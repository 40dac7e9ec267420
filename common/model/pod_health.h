/* Says in words why a Pod does not serve. */
#pragma once

#include "common/model/broker.h"

/* Sets the state, cause, crash_looping and unschedulable_since_ms of pod. */
void pod_health_read(const struct json *spec, const struct json *status, struct broker *pod);

/* "<phrase> (<reason>: <message>)", with whichever of the two `source` has.
 * The caller owns the result. */
char *cause_with_details(const char *phrase, const struct json *source);
