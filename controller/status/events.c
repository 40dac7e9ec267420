#include "controller/status/events.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "common/model/advice.h"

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

/* The parts of Ready's rise, and what only follows from another condition, would be repeats. */
static bool is_told_elsewhere(const struct condition *condition)
{
    if (condition->status != CONDITION_TRUE)
        return condition->weight == WEIGHT_CONSEQUENCE || condition->weight == WEIGHT_REMARK;

    return text_equal(condition->reason, REASON_ALL_RESOURCES_SCHEDULED) ||
           text_equal(condition->reason, REASON_ALL_RESOURCES_READY) ||
           text_equal(condition->reason, REASON_ALL_INSTANCES_READY) ||
           text_equal(condition->reason, REASON_ALL_DEVICES_FOUND) ||
           text_equal(condition->reason, REASON_DRA_READY);
}

static bool has_changed(const struct condition *before, const struct condition *after)
{
    return !before || before->status != after->status || !text_equal(before->reason, after->reason);
}

static bool needs_event(const struct condition *before, const struct condition *after)
{
    /* Then nothing has rolled. */
    if (text_equal(after->reason, REASON_ROLLOUT_COMPLETE) &&
        (!before || before->status == CONDITION_UNKNOWN))
        return false;
    if (after->weight == WEIGHT_NONE &&
        (after->status == CONDITION_UNKNOWN || text_equal(after->reason, REASON_WITHDRAWN)))
        return false;
    return has_changed(before, after) && !is_told_elsewhere(after);
}

static bool needs_warning(const struct condition *condition)
{
    return (condition->status != CONDITION_TRUE && condition->weight == WEIGHT_FAULT) ||
           text_equal(condition->reason, REASON_ROLLOUT_HALTED);
}

static bool has_event(const struct pending_events *events, const char *reason)
{
    for (size_t i = 0; i < events->count; i++) {
        if (text_equal(events->items[i].reason, reason))
            return true;
    }
    return false;
}

static void remove_event(struct pending_events *events, const char *reason)
{
    for (size_t i = events->count; i > 0; i--) {
        if (text_equal(events->items[i - 1].reason, reason)) {
            free(events->items[i - 1].reason);
            free(events->items[i - 1].note);
            ARRAY_REMOVE(events->items, events->count, i - 1);
        }
    }
}

/* Ready comes last, so that the end of an object's Events says how things stand. */
static void add_ready(struct pending_events *events, const struct condition *before,
                      const struct condition *after)
{
    bool is_fault = ready_tells_of_fault(after);
    bool is_news = has_changed(before, after) || is_fault != ready_tells_of_fault(before) ||
                   (is_fault && !text_equal(before->message, after->message));

    if (is_news || (events->count > 0 && after->status != CONDITION_TRUE)) {
        remove_event(events, after->reason);
        events_add(events, is_fault, after->reason, "%s", after->message);
    }
}

void events_add_transitions(struct pending_events *events, const struct conditions *stored,
                            const struct conditions *computed)
{
    for (size_t i = 0; i < computed->count; i++) {
        const struct condition *after = &computed->items[i];
        const struct condition *before = conditions_find(stored, after->type);

        if (text_equal(after->type, CONDITION_READY))
            add_ready(events, before, after);
        else if (needs_event(before, after) && !has_event(events, after->reason))
            events_add(events, needs_warning(after), after->reason, "%s", after->message);
    }
}
