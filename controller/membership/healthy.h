/* Puts an Instance's membership into words. */
#pragma once

#include "controller/membership/membership.h"
#include "controller/status/condition_builder.h"
#include "controller/status/events.h"

void healthy_add_condition(const struct condition_builder *builder, const struct instance *instance,
                           const struct membership *membership);

/* For members that have entered or left grace while the condition stayed as it was. */
void healthy_add_events(struct pending_events *events, const struct instance_snapshot *snapshot,
                        const struct membership *membership);
