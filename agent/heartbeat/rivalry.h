/* Tells whether another agent writes this node's Lease. No I/O and no clock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Zeroed is no rival. */
struct rivalry {
    char *rival; /* who was last found to have written it */
    unsigned strikes;
    int64_t last_strike_ms;
};

void rivalry_done(struct rivalry *rivalry);

/* Someone else has written the Lease since we did. */
void rivalry_strike(struct rivalry *rivalry, const char *writer, int64_t now_ms);

/* Forgets a rival that has been quiet for a whole lease. */
void rivalry_age(struct rivalry *rivalry, int64_t lease_ms, int64_t now_ms);

/* A predecessor may write once or twice as it ends, so that is only a suspicion. */
bool rivalry_is_suspected(const struct rivalry *rivalry);

/* The rival, once it is certain; else NULL. */
const char *rivalry_rival(const struct rivalry *rivalry);
