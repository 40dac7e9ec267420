/* Time is milliseconds in an int64_t: since 1970 on the wall clock, since boot on the steady one.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define SECOND_MS INT64_C(1000)
#define MINUTE_MS (60 * SECOND_MS)
#define HOUR_MS (60 * MINUTE_MS)
#define NEVER_MS INT64_MAX

int64_t clock_wall_ms(void);

/* Never steps, and keeps counting while the machine is suspended. Always above 0. */
int64_t clock_steady_ms(void);

/* RFC 3339 in UTC, with whole seconds (metav1.Time) or six decimals (metav1.MicroTime).
 * The caller owns the result. */
char *timestamp_format(int64_t wall_ms);
char *timestamp_format_micro(int64_t wall_ms);

/* 0 if text is NULL or not RFC 3339. */
int64_t timestamp_parse(const char *text);

int64_t round_up_to_second(int64_t ms);
