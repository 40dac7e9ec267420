/* The scheduler's account of why no node will do. Pure. */
#pragma once

#include <stdbool.h>

/* Leaves out what it says of preemption. For a Pod that is pinned to one node it also leaves out
 * the counts, and the nodes that the pin excludes. The caller owns the result. */
char *scheduler_message_cut(const char *message, bool is_pinned);
