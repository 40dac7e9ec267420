/* Where each member of an Instance stands: healthy, joining, in grace or due to be dropped. */
#pragma once

#include "controller/membership/snapshot.h"

/* An agent joins with one write and reports with a second. This is the time it has in between. */
#define JOINING_MS (5 * SECOND_MS)

enum standing {
    STANDING_HEALTHY,
    STANDING_JOINING,
    STANDING_IN_GRACE,
};

enum hold {
    HOLD_NONE,
    HOLD_NODE_IS_READY,
    HOLD_MOST_AGENTS_LOST,
    HOLD_CONFIGURATION_UNUSABLE,
    HOLD_CANNOT_TELL,
};

struct member {
    const char *name;
    const struct node_view *view;
    enum standing standing;
    bool has_returned;         /* healthy, with its grace period still stored */
    enum probe_verdict probes; /* of a healthy one */
    const char *doubt;         /* why its agent cannot tell whether the device is there, or NULL */

    /* The rest is for a member in grace. */
    enum grace_reason reason;
    int64_t since_ms;
    int64_t expires_ms;
    enum hold hold;
    bool is_due;
    const char *delay; /* static: what else keeps it past its deadline, after "while"; or NULL */
    const struct absence_row *absence; /* its agent's evidence, or NULL */
};

/* Borrows from the snapshot. */
struct membership {
    struct member *members; /* sorted by name */
    size_t count;
    bool is_unlisted; /* the Configuration has a list that can be read, without the device */
};

#define cleanup_membership CLEANUP(membership_done)

/* Lowers *recheck_ms to when time alone changes the answer. */
struct membership membership_assess(const struct instance_snapshot *snapshot, struct moment now,
                                    int64_t *recheck_ms);
void membership_done(struct membership *membership);

/* NULL if node is not a member. */
const struct member *membership_find(const struct membership *membership, const char *node);
size_t membership_count(const struct membership *membership, enum standing standing);

/* Whether no node sees the device, because it was taken off the Configuration's list. */
bool membership_tells_of_removal(const struct membership *membership);
