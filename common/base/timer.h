/* A one-shot timer on the event loop. Its function never runs inside the call that starts it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct event_base;
struct timer;

struct timer *timer_new(struct event_base *loop, void (*fire)(void *context), void *context);
void timer_free(struct timer *timer);

/* Replaces any earlier setting. A negative delay is 0, and NEVER_MS stops the timer. */
void timer_start(struct timer *timer, int64_t delay_ms);

/* Like timer_start, but a timer that would fire sooner is left alone. */
void timer_start_by(struct timer *timer, int64_t delay_ms);

void timer_stop(struct timer *timer);
bool timer_is_running(const struct timer *timer);
