/* Makes this node's rows of status.holders say which Pods hold its slots. Pure. */
#pragma once

#include "agent/inventory/seen_devices.h"
#include "agent/slots/ledger.h"

/* A JSON Patch that the caller owns; NULL if the rows are right, or instance is NULL. The
 * controller removes the row of a slot that has been freed. */
struct json *holder_patch_new(const struct ledger *ledger, const struct instance *instance,
                              const struct seen_device *seen);

/* Gives a revision to each claim from before our start: its row's, or else the device's.
 * Here and above, seen is NULL unless this node sees the device. */
void holder_revisions_recall(struct ledger *ledger, const struct instance *instance,
                             const struct seen_device *seen);
