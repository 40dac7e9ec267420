/* The Events that a plan has to tell. */
#pragma once

#include "common/model/condition.h"

/* A Kubernetes Event to record once the write that it tells of has succeeded. */
struct pending_event {
    char *reason;
    char *note;
    bool is_warning;
};

struct pending_events {
    struct pending_event *items;
    size_t count;
};

void events_done(struct pending_events *events);
void events_add(struct pending_events *events, bool is_warning, const char *reason,
                const char *format, ...) PRINTF_LIKE(4, 5);

/* One for each condition whose status or reason has changed. Ready's is the last, and a
 * Warning if it tells of a fault. */
void events_add_transitions(struct pending_events *events, const struct conditions *stored,
                            const struct conditions *computed);
