/* Why one broker does not serve, from its own status and from all else that is known. */
#pragma once

#include "common/base/moment.h"
#include "common/model/broker.h"
#include "controller/brokers/broker_plan.h"
#include "controller/membership/snapshot.h"

struct verdict {
    char *cause;     /* follows the broker's name; NULL if it is well */
    bool is_passing; /* an ordinary start or end, so far */
};

#define cleanup_verdict CLEANUP(verdict_done)

/* Lowers the plan's recheck_ms to when time alone changes the answer. */
struct verdict verdict_on_broker(const struct instance_snapshot *snapshot,
                                 const struct broker *broker, struct broker_plan *plan);

/* A broker whose Events should be read now, or NULL. Lowers *recheck_ms likewise. */
const struct broker *verdict_lacks_events(const struct instance_snapshot *snapshot,
                                          struct moment now, int64_t *recheck_ms);

void verdict_done(struct verdict *verdict);
