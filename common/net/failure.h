/* Why an attempt to reach something has failed. */
#pragma once

#include <stdbool.h>

/* Borrowed for the length of a callback. */
struct net_failure {
    const char *cause;

    /* We could not make the attempt, so it says nothing about the other side. */
    bool is_ours;
};

/* Whether a call failed with this errno for want of something on this machine. */
bool errno_is_ours(int number);

/* Equal, or both say that nothing answers. A host that is down gives a timeout or "No route to
 * host" by turns, which is no news. Either may be NULL. */
bool failure_causes_are_alike(const char *a, const char *b);

/* Like strerror, and it names the limit on open files. The caller owns the result. */
char *errno_describe(int number);
