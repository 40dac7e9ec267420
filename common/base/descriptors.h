/* The limit on open files, and how it is shared out. */
#pragma once

#include <stddef.h>

/* As far as the hard limit allows. */
void descriptor_limit_raise(void);
size_t descriptor_limit(void);

/* How many sockets one kind of passing work may hold at a time: at most `wanted`. */
size_t descriptors_for_passing_work(size_t wanted);

/* How many may be held for good, so that enough stay for passing work and for the API server. */
size_t descriptors_for_keeping(void);
