/* Whether the API server can be reached. It logs each outage once, and asks for a ping when the
 * line has gone quiet: a half-open connection looks just like an idle watch. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct event_base;
struct link;

/* Borrows server. */
struct link *link_new(struct event_base *loop, const char *server,
                      void (*ping)(void *context, int64_t timeout_ms), void *context);
void link_free(struct link *link);
void link_on_change(struct link *link, void (*changed)(void *context), void *context);

void link_heard(struct link *link);
void link_lost(struct link *link, const char *problem);

bool link_silent_since(const struct link *link, int64_t steady_ms);
const char *link_outage(const struct link *link);
