/* Follows the brokers that take the place of those on a drained node. */
#pragma once

#include "cli/site.h"
#include "cli/waiting.h"

/* Zeroed follows none. */
struct successors {
    struct site site;
    struct strlist instances;   /* the keys of those that had a broker there */
    struct strmap predecessors; /* the Instance's key, by the uid of each such Pod */
    struct strmap earlier;      /* likewise, of all that those Instances had */
};

void successors_done(struct successors *successors);

/* Call it before the drain begins. */
int successors_watch(struct session *session, const char *node, struct successors *ret,
                     struct error *err);

/* Says which roll keeps a broker from leaving. */
void successors_report_holdups(const struct successors *successors, struct waiting *waiting);

/* Once the predecessors have left: says how each successor fares, and returns how many are yet to
 * be Ready. `lingering` has the uids of the Pods that stay for good. */
size_t successors_report(const struct successors *successors, const struct strlist *lingering,
                         struct waiting *waiting);
