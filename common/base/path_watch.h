/* Tells when a path may have changed: it was written, made, replaced or removed, or, for a
 * directory, one of its entries was. Neither the path nor its parents need exist. */
#pragma once

#include "common/base/error.h"

struct event_base;
struct path_watch;

/* `changed` may free the watch. NULL on failure. All watches of a process share one loop. */
struct path_watch *path_watch_new(struct event_base *loop, const char *path,
                                  void (*changed)(void *context), void *context, struct error *err);
void path_watch_free(struct path_watch *watch);
