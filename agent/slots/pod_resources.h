/* Which slots Pods use, by the kubelet's pod-resources API. The kubelet never tells a plugin that a
 * Pod has gone, so this is asked every few seconds while the node holds a slot. */
#pragma once

#include "agent/slots/slots.h"

struct usage *usage_new(struct kubelet *kubelet);
void usage_free(struct usage *usage);

/* Claims what the last answer listed for this Instance and the ledger lacks. */
void usage_claim_listed(struct usage *usage, struct ledger *ledger);

/* The ledger may have its first claim. */
void usage_review(struct usage *usage, const struct ledger *ledger);

/* Why no slot can be freed; NULL if they can. */
const char *usage_problem(const struct usage *usage);
