#include "agent/discovery/pacer.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/memory.h"
#include "common/base/timer.h"

/* Reports take at most a fifth of the loop's time. */
#define REST_PER_WORK 4
#define LEAST_REST_MS 5

struct pacer {
    struct timer *timer;
    void (*report)(void *context);
    void *context;
    int64_t rested_ms;
};

static void fire(void *context)
{
    struct pacer *pacer = context;
    int64_t began_ms = clock_steady_ms();

    pacer->report(pacer->context);

    int64_t now_ms = clock_steady_ms();
    pacer->rested_ms = now_ms + LEAST_REST_MS + REST_PER_WORK * (now_ms - began_ms);
}

struct pacer *pacer_new(struct event_base *loop, void (*report)(void *context), void *context)
{
    struct pacer *pacer = NEW(struct pacer);

    *pacer = (struct pacer){ timer_new(loop, fire, pacer), report, context };
    return pacer;
}

void pacer_free(struct pacer *pacer)
{
    if (!pacer)
        return;

    timer_free(pacer->timer);
    free(pacer);
}

void pacer_changed(struct pacer *pacer)
{
    timer_start_by(pacer->timer, pacer->rested_ms - clock_steady_ms());
}
