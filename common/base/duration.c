#include "common/base/duration.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/buffer.h"
#include "common/base/clock.h"
#include "common/base/text.h"

#define LONGEST_MS (HOUR_MS * 24 * 365 * 100)

static const struct unit {
    const char *suffix;
    double ms;
} units[] = {
    /* "ms" must precede "m". */
    { "ns", 1e-6 }, { "us", 1e-3 }, { "\xC2\xB5s", 1e-3 }, { "ms", 1 },
    { "s", 1e3 },   { "m", 6e4 },   { "h", 3.6e6 },
};

/* Adds one "<number><unit>" to *total_ms and returns what follows it, or NULL. */
static const char *add_part(const char *text, double *total_ms)
{
    size_t length = strspn(text, "0123456789.");
    char *end = NULL;
    double number = strtod(text, &end);

    if (length == 0 || end != text + length)
        return NULL;

    for (size_t i = 0; i < ARRAY_LEN(units); i++) {
        if (text_starts_with(end, units[i].suffix)) {
            *total_ms += number * units[i].ms;
            return end + strlen(units[i].suffix);
        }
    }
    return NULL;
}

int duration_parse(const char *text, int64_t *ret_ms, struct error *err)
{
    double total_ms = 0;

    if (text[0] == '-')
        return error_set(err, "\"%s\" is negative; try 30s", text);

    if (!text_equal(text, "0")) {
        const char *rest = text;
        do {
            rest = add_part(rest, &total_ms);
            if (!rest)
                return error_set(err, "\"%s\" is not a duration; try 30s", text);
        } while (*rest);
    }

    if (total_ms > (double)LONGEST_MS)
        return error_set(err, "\"%s\" is longer than 100 years", text);

    *ret_ms = (int64_t)(total_ms + 1e-6);
    return 0;
}

char *duration_format(int64_t ms)
{
    struct buffer text = { 0 };

    if (ms >= HOUR_MS)
        buffer_printf(&text, "%" PRId64 "h", ms / HOUR_MS);
    if (ms % HOUR_MS >= MINUTE_MS)
        buffer_printf(&text, "%" PRId64 "m", ms % HOUR_MS / MINUTE_MS);
    if (ms % MINUTE_MS >= SECOND_MS || ms == 0)
        buffer_printf(&text, "%" PRId64 "s", ms % MINUTE_MS / SECOND_MS);
    if (ms % SECOND_MS > 0)
        buffer_printf(&text, "%" PRId64 "ms", ms % SECOND_MS);
    return buffer_take(&text);
}
