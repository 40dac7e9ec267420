/* Puts an Instance's membership into words. */
#pragma once

#include "controller/membership/membership.h"
#include "controller/status/condition_builder.h"

void healthy_add_condition(const struct verdicts *verdicts, const struct membership *membership);

/* For members that have entered or left grace while the condition stayed as it was. */
void healthy_add_notices(struct notices *notices, const struct instance_snapshot *snapshot,
                         const struct membership *membership);
