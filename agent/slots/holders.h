/* The Pods that hold device ids on this node, and what follows for a ledger. No I/O and no clock.
 */
#pragma once

#include "agent/slots/ledger.h"
#include "common/base/table.h"

/* Zeroed is empty. */
struct holders {
    struct table by_resource; /* or DRA pool: a strmap from each id to its Pod, as namespace/name */
};

void holders_done(struct holders *holders);
void holders_add(struct holders *holders, const char *resource, const char *id, const char *pod);

/* The ids of the resource of an Instance or Configuration, with their Pods. Never NULL. */
const struct strmap *holders_of(const struct holders *holders, const char *key);

/* Notes each claim's Pod, and spends claims that have long had none. Returns when the next will be
 * spent, or NEVER_MS. With NULL holders we cannot tell, and every claim's time begins anew.
 * A ResourceClaim's slot is in use for as long as it is in `pinned`, which may be NULL. */
int64_t holders_judge(const struct holders *holders, const struct strmap *pinned,
                      struct ledger *ledger, int64_t now_ms);

/* Spends the claims of a broker that has ended here to go on elsewhere. instance may be NULL. */
void holders_release_handed_over(struct ledger *ledger, const struct instance *instance);
