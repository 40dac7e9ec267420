#pragma once

/* The agents that are registered, and whether each is alive. */

#include "cli/session.h"
#include "common/model/agent_lease.h"

struct registration {
    struct agent_lease *lease;
    int64_t silent_ms; /* since it was last renewed */
};

/* Zeroed is empty. */
struct roster {
    struct registration *items; /* sorted by node */
    size_t count;
};

#define cleanup_roster CLEANUP(roster_done)

/* In the namespace that was asked for; else in all, or in the usual one for who may read no more.
 */
int roster_read(struct session *session, struct roster *ret, struct error *err);
/* For a command whose namespace is that of a Configuration. */
int roster_read_all(struct session *session, struct roster *ret, struct error *err);
/* namespace is NULL for all. */
int roster_read_in(struct session *session, const char *namespace, struct roster *ret,
                   struct error *err);
void roster_done(struct roster *roster);
bool registration_is_lost(const struct registration *registration);

/* Since any Lease was renewed. It must be from the last reply, with its managed fields. */
int64_t lease_silence_ms(const struct session *session, const struct json *lease);
