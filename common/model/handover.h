/* An Instance's status.handover: a broker that changes node, and the slots that go with it.
 *
 * A kubelet tells the scheduler of a free slot only every 10 s. So the agent on `to` offers these
 * ahead of time, and the agent on `from` frees them as soon as the Pod has ended. */
#pragma once

#include "common/json/json.h"

/* Owns all that it points to. */
struct handover {
    char *pod;
    char *from;
    char *to;
    struct strlist slots;
    bool has_ended; /* the Pod is gone */
};

/* In all of these, NULL stands for none. */
struct handover *handover_new(const char *pod, const char *from, const char *to);
struct handover *handover_copy(const struct handover *handover);
void handover_free(struct handover *handover);
bool handovers_equal(const struct handover *a, const struct handover *b);
struct handover *handover_from_json(const struct json *value);
/* For a merge patch. */
struct json *handover_to_json(const struct handover *handover);
