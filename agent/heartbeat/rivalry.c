#include "agent/heartbeat/rivalry.h"

#include <stdlib.h>

#include "common/base/text.h"

#define STRIKES_FOR_CERTAINTY 3

void rivalry_done(struct rivalry *rivalry)
{
    free(rivalry->rival);
    *rivalry = (struct rivalry){ 0 };
}

void rivalry_strike(struct rivalry *rivalry, const char *writer, int64_t now_ms)
{
    text_replace(&rivalry->rival, writer);
    rivalry->strikes++;
    rivalry->last_strike_ms = now_ms;
}

void rivalry_age(struct rivalry *rivalry, int64_t lease_ms, int64_t now_ms)
{
    if (now_ms - rivalry->last_strike_ms >= lease_ms)
        rivalry_done(rivalry);
}

bool rivalry_is_suspected(const struct rivalry *rivalry)
{
    return rivalry->strikes > 0 && rivalry->strikes < STRIKES_FOR_CERTAINTY;
}

const char *rivalry_rival(const struct rivalry *rivalry)
{
    return rivalry->strikes >= STRIKES_FOR_CERTAINTY ? rivalry->rival : NULL;
}
