/* Makes this node's rows of status.holders say which Pods hold its slots. Pure. */
#pragma once

#include "agent/slots/ledger.h"

/* A JSON Patch that the caller owns; NULL if the rows are right, or instance is NULL. The
 * controller removes the row of a slot that has been freed. */
struct json *holder_patch_new(const struct ledger *ledger, const struct instance *instance);
