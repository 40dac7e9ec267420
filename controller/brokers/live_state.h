#pragma once

/* What goes into status.resources. */

#include "common/base/moment.h"
#include "controller/brokers/broker_plan.h"
#include "controller/membership/snapshot.h"

void live_state_compute(const struct instance_snapshot *snapshot, struct broker_plan *plan,
                        struct resource_rows *ret);
/* Whether the stored rows name a broker of this kind. */
bool live_state_lists(const struct instance *instance, enum broker_kind kind);
/* Whether the rows are worth a write of their own. Lowers *recheck_ms to when they will be. */
bool live_state_is_due(const struct instance *instance, const struct resource_rows *rows,
                       struct moment now, int64_t *recheck_ms);
