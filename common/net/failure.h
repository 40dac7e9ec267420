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

/* Like strerror, and it names the limit on open files. The caller owns the result. */
char *errno_describe(int number);
