/* Says in words why a Pod does not serve. */
#pragma once

#include "common/json/json.h"

enum broker_state {
    BROKER_NOT_READY,
    BROKER_READY,
    BROKER_SUCCEEDED,
    BROKER_FAILED,
};

/* As the fields of struct broker. */
struct pod_health {
    enum broker_state state;
    bool crash_looping;
    char *cause;
    int64_t unschedulable_since_ms;
};

/* The caller frees the cause. */
struct pod_health pod_health_read(const struct json *spec, const struct json *status,
                                  bool is_of_job);

/* "<phrase> (<reason>: <message>)", with whichever of the two `source` has.
 * The caller owns the result. */
char *cause_with_details(const char *phrase, const struct json *source);
