/* A Configuration's working Pods are replaced one at a time. Each Instance's plan says whether it
 * wants a turn and whether it is in the way; so a new leader carries on with no stored state. */
#pragma once

#include <stdbool.h>

/* One Instance's part, as of its last plan. */
struct rollout_vote {
    bool is_current; /* nothing has happened to the Instance since */
    bool blocks;
    bool wants_turn;
};

/* Zeroed before the first vote. */
struct rollout {
    bool is_blocked;
    const char *next; /* the key whose turn it is; NULL if it is nobody's */
};

/* Borrows key. */
void rollout_count(struct rollout *rollout, const char *key, struct rollout_vote vote);
