/* Says in words why a Pod does not serve. */
#pragma once

#include "common/json/json.h"

enum broker_state {
    BROKER_NOT_READY,
    BROKER_READY,
    BROKER_SUCCEEDED,
    BROKER_FAILED,
};

/* What a broker waits for, when its own status names no fault. */
enum broker_wait {
    WAIT_NONE,
    WAIT_FOR_SCHEDULER,
    WAIT_FOR_SLOT,
    WAIT_FOR_START,
    WAIT_FOR_READINESS,
    WAIT_FOR_END,
};

/* As the fields of struct broker. */
struct pod_health {
    enum broker_state state;
    enum broker_wait wait;
    bool crash_looping;
    bool may_be_killed_by_probe;
    char *cause;
    char *relapse;
    int64_t trusted_at_ms;
    int64_t unschedulable_since_ms;
};

/* The caller frees the cause and the relapse. */
struct pod_health pod_health_read(const struct json *spec, const struct json *status,
                                  bool is_of_job);

/* "<phrase> (<reason>: <message>)", with whichever of the two `source` has.
 * The caller owns the result. */
char *cause_with_details(const char *phrase, const struct json *source);
