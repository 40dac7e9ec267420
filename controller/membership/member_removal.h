/* What the controller changes in an Instance's spec and labels as nodes leave it. */
#pragma once

#include "controller/membership/membership.h"
#include "controller/status/events.h"

/* A JSON Patch, tied to the version, that drops the members that are due, frees the slots of dead
 * nodes and keeps the member labels right. NULL if there is nothing to do. */
struct json *member_removal_patch(const struct instance_snapshot *snapshot,
                                  const struct membership *membership,
                                  struct pending_events *events);
