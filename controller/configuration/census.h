/* Which of a Configuration's devices are there, which are missing, and why. Pure. */
#pragma once

#include "controller/configuration/snapshot.h"

/* One node whose discovery runs. */
struct searcher {
    const char *node;
    const struct search *search;
    bool is_looking; /* it has no whole answer yet for the Configuration as it is now */
};

struct census {
    struct searcher *searchers;
    size_t searcher_count;
    bool is_looking;    /* a searcher is */
    bool may_lack_more; /* and only its answer will say which URLs the details list in vain */
    bool awaits_report; /* a live agent has yet to answer the Configuration as it is now */

    size_t found;
    size_t required;         /* listed, and not optional */
    size_t lacking;          /* of those that the details name */
    size_t without_instance; /* missing, and with no Instance left to count */
    size_t undecided;        /* not seen so far, while a node is looking */
    struct strlist doubts;   /* a clause for each device of which no node can tell */

    struct configuration_status
        status; /* the census sets its missing devices, and the caller the rest */
};

#define cleanup_census CLEANUP(census_done)

/* Borrows from the snapshot. */
struct census census_take(const struct configuration_snapshot *snapshot, int64_t now_wall_ms);
void census_done(struct census *census);

/* False for one that is going, or that belongs to an earlier Configuration of the name. */
bool census_counts_instance(const struct configuration *configuration,
                            const struct instance *instance);
