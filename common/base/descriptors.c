#include "common/base/descriptors.h"

#include <limits.h>
#include <sys/param.h>
#include <sys/resource.h>

#define PASSING_SHARE 32
#define MIN_PASSING 2
#define RESERVED_SHARE 8
#define MIN_RESERVED 56

void descriptor_limit_raise(void)
{
    struct rlimit limit = { 0 };

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

size_t descriptor_limit(void)
{
    struct rlimit limit = { .rlim_cur = RLIM_INFINITY };

    getrlimit(RLIMIT_NOFILE, &limit);
    return (size_t)MIN(limit.rlim_cur, INT_MAX);
}

size_t descriptors_for_passing_work(size_t wanted)
{
    size_t share = MAX(descriptor_limit() / PASSING_SHARE, MIN_PASSING);

    return MIN(share, wanted);
}

size_t descriptors_for_keeping(void)
{
    size_t limit = descriptor_limit();
    size_t reserved = MAX(limit / RESERVED_SHARE, MIN_RESERVED);

    return limit - MIN(reserved, limit);
}
