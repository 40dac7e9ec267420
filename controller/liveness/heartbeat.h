/* Judges an agent by when we saw its Lease change. The times in the Lease are never read. */
#pragma once

#include "common/base/moment.h"
#include "common/model/agent_lease.h"

enum agent_state {
    /* Not yet seen to renew, overdue but not confirmed, or only just back. Nothing that was
     * concluded about it before is revised. */
    AGENT_UNSURE,
    AGENT_LIVE,
    AGENT_LOST,
};

/* Times are on the steady clock. */
struct heartbeat {
    int64_t changed_ms;
    int64_t duration_ms;
    int64_t trusted_from_ms; /* NEVER_MS until we have seen it renew */
    bool lost;
};

/* For a Lease that we have just found, or the lack of one (duration 0). */
void heartbeat_init(struct heartbeat *heartbeat, int64_t duration_ms, int64_t now_ms);
void heartbeat_renewed(struct heartbeat *heartbeat, int64_t duration_ms, int64_t now_ms);
void heartbeat_lease_deleted(struct heartbeat *heartbeat, int64_t now_ms);

/* An uncached read has shown the Lease unchanged. */
void heartbeat_confirm_lost(struct heartbeat *heartbeat);

/* There is a sign of life from elsewhere: the loss needs confirming again. */
void heartbeat_doubt(struct heartbeat *heartbeat);

bool heartbeat_was_heard(const struct heartbeat *heartbeat);
bool heartbeat_is_overdue(const struct heartbeat *heartbeat, struct moment now,
                          int64_t *recheck_ms);
enum agent_state heartbeat_state(const struct heartbeat *heartbeat, struct moment now,
                                 int64_t *recheck_ms);

/* In more than its heartbeat. Either may be NULL. */
bool lease_has_news(const struct agent_lease *old, const struct agent_lease *new);

/* Then the fault is more likely ours, or the network's, than theirs. */
bool most_agents_are_silent(size_t silent, size_t agents);
