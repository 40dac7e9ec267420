#include "common/base/backoff.h"

#include <sodium.h>
#include <sys/param.h>

int64_t backoff_ms(int64_t first_ms, int64_t max_ms, unsigned failures)
{
    int64_t delay_ms = first_ms;

    for (unsigned i = 1; i < failures && delay_ms < max_ms; i++)
        delay_ms *= 2;
    return MIN(delay_ms, max_ms);
}

int64_t jittered_ms(int64_t ms)
{
    return ms - randombytes_uniform((uint32_t)MIN(ms / 2 + 1, INT32_MAX));
}
