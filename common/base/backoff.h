#pragma once

#include <stdint.h>

/* first_ms after one failure, doubling with each further one, up to max_ms. */
int64_t backoff_ms(int64_t first_ms, int64_t max_ms, unsigned failures);

/* A random time from half of ms to all of it, so that peers fall out of step. */
int64_t jittered_ms(int64_t ms);
