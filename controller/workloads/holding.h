/* One user's Pod that holds a device which is lost or has changed, and what is known of it. Pure.
 */
#pragma once

#include "common/model/instance.h"
#include "common/model/stranded_pod.h"

enum plight {
    PLIGHT_NONE,
    PLIGHT_CHANGED,
    PLIGHT_LOST,
    PLIGHT_GONE, /* lost, and the node's grace has ended */
};

/* Owns its strings. It outlives the Instance. */
struct holding {
    char *configuration_key;
    char *instance_key;
    char *node;
    char *namespace;
    char *pod;

    /* From the Instance. Times are on the wall clock. */
    char *device; /* these two may be NULL */
    char *evidence;
    bool has_row; /* in status.holders */
    bool is_member;
    bool is_changed;
    bool is_lost;
    bool was_removed;
    int64_t lost_ms;
    int64_t grace_ends_ms;

    /* From the Pod itself. */
    char *uid;          /* NULL until it has been read */
    char *unproven_uid; /* its uid, while none of its claims has shown the device */
    struct strlist unread_claims;
    bool is_replaceable;
    bool is_void;    /* it is gone, or is not what the row says */
    int64_t read_ms; /* steady clock; 0 if it must be read again */

    enum plight told;
};

/* "<instance key> <node> <namespace>/<pod>". The caller owns the result. */
char *holding_key(const char *instance_key, const char *node, const char *namespace,
                  const char *pod);

struct holding *holding_from_row(const struct instance *instance, const struct holder_row *row);
struct holding *holding_from_status(const struct configuration *configuration,
                                    const struct stranded_pod *pod);
void holding_free(struct holding *holding);

/* Whether the row's Pod is in any plight. */
bool holding_is_needed(const struct instance *instance, const struct holder_row *row);

/* Call for every version of the Instance, and with NULL while there is none. */
void holding_observe(struct holding *holding, const struct instance *instance);

/* An agent has named the Pod, and an agent's token can be stolen. So it counts only if it is on
 * that node and asks for that device. pod is NULL if it is gone. */
void holding_verify(struct holding *holding, const struct json *pod, int64_t now_steady_ms);

/* The same, for the first of its unread claims. claim is NULL if it is gone. */
void holding_verify_claim(struct holding *holding, const struct json *claim);

/* Adds its row, if it is stranded. */
void holding_add_if_stranded(const struct holding *holding, struct stranded_pods *pods);
