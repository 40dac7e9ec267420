#include "common/base/clock.h"

#include <ctype.h>
#include <time.h>

#include "common/base/memory.h"

static int64_t read_clock(clockid_t clock)
{
    struct timespec now = { 0 };

    clock_gettime(clock, &now);
    return now.tv_sec * SECOND_MS + now.tv_nsec / 1000000;
}

int64_t clock_wall_ms(void)
{
    return read_clock(CLOCK_REALTIME);
}

int64_t clock_steady_ms(void)
{
    return read_clock(CLOCK_BOOTTIME) + 1;
}

static char *format_with_fraction(int64_t wall_ms, const char *fraction)
{
    time_t seconds = (time_t)(wall_ms / SECOND_MS);
    struct tm utc = { 0 };

    gmtime_r(&seconds, &utc);
    return xasprintf("%04d-%02d-%02dT%02d:%02d:%02d%sZ", utc.tm_year + 1900, utc.tm_mon + 1,
                     utc.tm_mday, utc.tm_hour, utc.tm_min, utc.tm_sec, fraction);
}

char *timestamp_format(int64_t wall_ms)
{
    return format_with_fraction(wall_ms, "");
}

char *timestamp_format_micro(int64_t wall_ms)
{
    cleanup_free char *fraction = xasprintf(".%03d000", (int)(wall_ms % SECOND_MS));

    return format_with_fraction(wall_ms, fraction);
}

int64_t timestamp_parse(const char *text)
{
    struct tm local = { 0 };
    struct tm zone = { 0 };
    const char *rest = text ? strptime(text, "%Y-%m-%dT%H:%M:%S", &local) : NULL;

    if (!rest)
        return 0;

    int64_t fraction_ms = 0;
    if (*rest == '.') {
        rest++;
        for (int64_t weight = 100; isdigit((unsigned char)*rest); weight /= 10)
            fraction_ms += (*rest++ - '0') * weight;
    }

    rest = strptime(rest, "%z", &zone);
    if (!rest || *rest != '\0')
        return 0;
    return (timegm(&local) - zone.tm_gmtoff) * SECOND_MS + fraction_ms;
}

int64_t round_up_to_second(int64_t ms)
{
    return (ms + SECOND_MS - 1) / SECOND_MS * SECOND_MS;
}
