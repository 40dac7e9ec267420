/* Looks names up without blocking: in the hosts file, then in DNS by resolv.conf's search list. */
#pragma once

#include <stdint.h>

#include "common/base/strlist.h"
#include "common/net/failure.h"

struct event_base;
struct resolver;
struct lookup;

/* Gets addresses as text, or else a failure. That is ours unless the name servers
 * themselves say that there is no such name. Both are borrowed, and the lookup is freed by then. */
typedef void lookup_done(void *context, const struct strlist *addresses,
                         const struct net_failure *failure);

struct resolver *resolver_new(struct event_base *loop);

/* After every lookup has ended or been cancelled, and outside the loop. */
void resolver_free(struct resolver *resolver);

/* `done` is called once, never from inside this. */
struct lookup *lookup_start(struct resolver *resolver, const char *name, int64_t timeout_ms,
                            lookup_done *done, void *context);

/* Whether a failure, perhaps of a dial, is that a name did not resolve. */
bool failure_is_of_lookup(const struct net_failure *failure);

/* No callback follows. NULL is fine. */
void lookup_cancel(struct lookup *lookup);
