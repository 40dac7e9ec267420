#include "controller/status/condition_builder.h"

#include <stdlib.h>

#include "common/base/buffer.h"
#include "common/base/clock.h"
#include "common/base/text.h"

void verdicts_add(const struct verdicts *verdicts, const char *type, enum condition_status status,
                  const char *reason, const char *format, ...)
{
    const struct condition *stored = conditions_find(verdicts->stored, type);
    va_list arguments;

    va_start(arguments, format);
    cleanup_free char *text = xvasprintf(format, arguments);
    va_end(arguments);

    cleanup_free char *message = text_printable(text, MAX_CONDITION_MESSAGE_BYTES);
    struct condition condition = {
        .type = type,
        .status = status,
        .reason = reason,
        .message = message,
        .transition_ms = verdicts->now_ms / SECOND_MS * SECOND_MS,
        .observed_generation = verdicts->generation,
    };

    if (stored && stored->status == status)
        condition.transition_ms = stored->transition_ms;
    conditions_add(verdicts->result, &condition);
}

static void add_ready(const struct verdicts *verdicts, const struct condition *extra,
                      const char *message_if_ready)
{
    cleanup_free struct condition *causes = NULL;
    size_t count = 0;

    for (size_t i = 0; i < verdicts->result->count; i++) {
        if (verdicts->result->items[i].status != CONDITION_TRUE)
            *ARRAY_APPEND(causes, count) = verdicts->result->items[i];
    }
    if (extra)
        *ARRAY_APPEND(causes, count) = *extra;

    if (count == 0) {
        verdicts_add(verdicts, CONDITION_READY, CONDITION_TRUE, REASON_ALL_CONDITIONS_TRUE, "%s",
                     message_if_ready);
        return;
    }

    cleanup_buffer struct buffer message = { 0 };
    const struct condition *first = &causes[0];
    for (size_t i = 0; i < count; i++) {
        /* An equal share each, so that a long cause cannot hide a later one. */
        cleanup_free char *part =
            text_printable(causes[i].message, (MAX_CONDITION_MESSAGE_BYTES + 1) / count - 1);

        buffer_separate(&message, " ");
        buffer_add(&message, part);
        if (first->status != CONDITION_FALSE && causes[i].status == CONDITION_FALSE)
            first = &causes[i];
    }
    verdicts_add(verdicts, CONDITION_READY, first->status, first->reason, "%s",
                 buffer_text(&message));
}

static bool is_listed(const char *const *types, const char *type)
{
    for (; *types; types++) {
        if (text_equal(*types, type))
            return true;
    }
    return false;
}

void verdicts_finish(const struct verdicts *verdicts, const struct condition *extra,
                     const char *message_if_ready, const char *const *ours)
{
    add_ready(verdicts, extra, message_if_ready);

    for (size_t i = 0; i < verdicts->stored->count; i++) {
        if (!is_listed(ours, verdicts->stored->items[i].type))
            conditions_add(verdicts->result, &verdicts->stored->items[i]);
    }
}

bool verdicts_are_stamped(const struct conditions *stored, const struct conditions *computed)
{
    for (size_t i = 0; i < computed->count; i++) {
        const struct condition *before = conditions_find(stored, computed->items[i].type);

        if (!before || before->observed_generation != computed->items[i].observed_generation)
            return false;
    }
    return true;
}

void notices_done(struct notices *notices)
{
    for (size_t i = 0; i < notices->count; i++) {
        free(notices->items[i].reason);
        free(notices->items[i].note);
    }
    free(notices->items);
    *notices = (struct notices){ 0 };
}

void notices_add(struct notices *notices, bool is_warning, const char *reason, const char *format,
                 ...)
{
    struct notice *notice = ARRAY_APPEND(notices->items, notices->count);
    va_list arguments;

    va_start(arguments, format);
    notice->note = xvasprintf(format, arguments);
    va_end(arguments);
    notice->reason = xstrdup(reason);
    notice->is_warning = is_warning;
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

static bool has_notice(const struct notices *notices, const char *reason)
{
    for (size_t i = 0; i < notices->count; i++) {
        if (text_equal(notices->items[i].reason, reason))
            return true;
    }
    return false;
}

void notices_add_transitions(struct notices *notices, const struct conditions *stored,
                             const struct conditions *computed)
{
    for (size_t i = 0; i < computed->count; i++) {
        const struct condition *after = &computed->items[i];
        const struct condition *before = conditions_find(stored, after->type);

        if (before && before->status == after->status && text_equal(before->reason, after->reason))
            continue;
        if (is_told_elsewhere(after) || has_notice(notices, after->reason))
            continue;

        notices_add(notices, after->status != CONDITION_TRUE && !is_ordinary_start(before, after),
                    after->reason, "%s", after->message);
    }
}
