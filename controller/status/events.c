#include "controller/status/events.h"

#include <stdlib.h>

#include "common/base/text.h"

void events_done(struct pending_events *events)
{
    for (size_t i = 0; i < events->count; i++) {
        free(events->items[i].reason);
        free(events->items[i].note);
    }
    free(events->items);
    *events = (struct pending_events){ 0 };
}

void events_add(struct pending_events *events, bool is_warning, const char *reason,
                const char *format, ...)
{
    struct pending_event *event = ARRAY_APPEND(events->items, events->count);
    va_list arguments;

    va_start(arguments, format);
    event->note = xvasprintf(format, arguments);
    va_end(arguments);
    event->reason = xstrdup(reason);
    event->is_warning = is_warning;
}

/* Ready's fall, and the parts of its rise, would only repeat another Event. */
static bool is_told_elsewhere(const struct condition *condition)
{
    if (text_equal(condition->type, CONDITION_READY))
        return condition->status != CONDITION_TRUE &&
               !text_equal(condition->reason, REASON_CREATE_FAILED) &&
               !text_equal(condition->reason, REASON_WRITE_REFUSED);
    return text_equal(condition->reason, REASON_ALL_RESOURCES_SCHEDULED) ||
           text_equal(condition->reason, REASON_ALL_RESOURCES_READY) ||
           text_equal(condition->reason, REASON_ALL_INSTANCES_READY);
}

/* Every broker starts out not ready, and every probe without a result. */
static bool is_ordinary_start(const struct condition *before, const struct condition *after)
{
    if (text_equal(after->reason, REASON_PROBE_PENDING))
        return true;

    return !before && (text_equal(after->reason, REASON_BROKER_NOT_READY) ||
                       text_equal(after->reason, REASON_RESOURCES_MISSING));
}

static bool has_event(const struct pending_events *events, const char *reason)
{
    for (size_t i = 0; i < events->count; i++) {
        if (text_equal(events->items[i].reason, reason))
            return true;
    }
    return false;
}

void events_add_transitions(struct pending_events *events, const struct conditions *stored,
                            const struct conditions *computed)
{
    for (size_t i = 0; i < computed->count; i++) {
        const struct condition *after = &computed->items[i];
        const struct condition *before = conditions_find(stored, after->type);

        if (before && before->status == after->status && text_equal(before->reason, after->reason))
            continue;
        if (is_told_elsewhere(after) || has_event(events, after->reason))
            continue;

        events_add(events, after->status != CONDITION_TRUE && !is_ordinary_start(before, after),
                   after->reason, "%s", after->message);
    }
}
