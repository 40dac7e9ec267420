/* The HTTP endpoints behind --listen. */
#pragma once

#include "common/base/error.h"

struct event_base;
struct endpoints;

/* Why the daemon is not ready; NULL if it is. */
typedef const char *readiness_check(void *context);
/* Brings the gauges up to date, before a scrape. */
typedef void metrics_collector(void *context);

/* address is HOST:PORT, [IPV6]:PORT or :PORT. NULL on failure. */
struct endpoints *endpoints_new(struct event_base *loop, const char *address,
                                readiness_check *check, metrics_collector *collect, void *context,
                                struct error *err);
void endpoints_free(struct endpoints *endpoints);
