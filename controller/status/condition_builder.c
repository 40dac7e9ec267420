#include "controller/status/condition_builder.h"

#include <stdlib.h>

#include "common/base/buffer.h"
#include "common/base/clock.h"
#include "common/base/text.h"

void condition_builder_add(const struct condition_builder *builder, const char *type,
                           enum condition_status status, const char *reason, const char *format,
                           ...)
{
    const struct condition *stored = conditions_find(builder->stored, type);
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
        .transition_ms = builder->now_ms / SECOND_MS * SECOND_MS,
        .observed_generation = builder->generation,
    };

    if (stored && stored->status == status)
        condition.transition_ms = stored->transition_ms;
    conditions_add(builder->result, &condition);
}

static void add_ready(const struct condition_builder *builder, const struct condition *extra,
                      const char *message_if_ready)
{
    cleanup_free struct condition *causes = NULL;
    size_t count = 0;

    for (size_t i = 0; i < builder->result->count; i++) {
        if (builder->result->items[i].status != CONDITION_TRUE)
            *ARRAY_APPEND(causes, count) = builder->result->items[i];
    }
    if (extra)
        *ARRAY_APPEND(causes, count) = *extra;

    if (count == 0) {
        condition_builder_add(builder, CONDITION_READY, CONDITION_TRUE, REASON_ALL_CONDITIONS_TRUE,
                              "%s", message_if_ready);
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
    condition_builder_add(builder, CONDITION_READY, first->status, first->reason, "%s",
                          buffer_text(&message));
}

void condition_builder_finish(const struct condition_builder *builder,
                              const struct condition *extra, const char *message_if_ready)
{
    add_ready(builder, extra, message_if_ready);

    for (size_t i = 0; i < builder->stored->count; i++) {
        if (!condition_is_ours(builder->subject, builder->stored->items[i].type))
            conditions_add(builder->result, &builder->stored->items[i]);
    }
}

bool conditions_are_stamped(const struct conditions *stored, const struct conditions *computed)
{
    for (size_t i = 0; i < computed->count; i++) {
        const struct condition *before = conditions_find(stored, computed->items[i].type);

        if (!before || before->observed_generation != computed->items[i].observed_generation)
            return false;
    }
    return true;
}
