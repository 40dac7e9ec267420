/* Says when a handler that is told of changes should report: at once after a quiet spell, and
 * seldom enough in a flood, since each report lists every device. */
#pragma once

struct event_base;
struct pacer;

struct pacer *pacer_new(struct event_base *loop, void (*report)(void *context), void *context);
void pacer_free(struct pacer *pacer);

/* The report never comes from inside this. */
void pacer_changed(struct pacer *pacer);
