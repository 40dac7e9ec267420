#include "controller/status/condition_builder.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/buffer.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/model/advice.h"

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

void condition_builder_weigh(const struct condition_builder *builder, enum condition_weight weight)
{
    builder->result->items[builder->result->count - 1].weight = weight;
}

/* Conditions that are not True. Their strings are borrowed. */
struct causes {
    struct condition *items;
    size_t count;
};

static const struct condition *first_of_weight(struct causes causes, enum condition_weight weight)
{
    for (size_t i = 0; i < causes.count; i++) {
        if (causes.items[i].weight == weight)
            return &causes.items[i];
    }
    return NULL;
}

/* The one that gives Ready its status and reason: False goes before Unknown. */
static const struct condition *leading_cause(struct causes causes)
{
    const struct condition *leading = NULL;

    for (size_t i = 0; i < causes.count; i++) {
        const struct condition *cause = &causes.items[i];

        if (cause->weight != WEIGHT_REMARK &&
            (!leading || (leading->status != CONDITION_FALSE && cause->status == CONDITION_FALSE)))
            leading = cause;
    }
    return leading;
}

/* InstancesReady quotes an Instance, advice and all. */
static bool quotes_advice(const struct condition *cause)
{
    return text_equal(cause->reason, REASON_INSTANCE_NOT_READY) && advice_in(cause->message);
}

static char *describe_way_out(const struct condition *fault)
{
    if (!fault)
        return xstrdup("");

    const char *advice = quotes_advice(fault) ? advice_in(fault->message)
                                              : advice_for(fault->reason, fault->message);
    return advice ? xasprintf(" " ADVICE_LEAD "%s", advice) : xstrdup("");
}

/* InstancesReady may quote an Instance that says what another condition does. */
static bool is_quoted(struct causes causes, const struct condition *cause)
{
    for (size_t i = 0; i < causes.count; i++) {
        const struct condition *other = &causes.items[i];

        if (other != cause && other->weight == WEIGHT_FAULT && quotes_advice(other) &&
            strstr(other->message, cause->message))
            return true;
    }
    return false;
}

/* Each cause once, and then the way out of the first fault. */
static char *sum_up(struct causes causes, const struct condition *leading)
{
    cleanup_free char *way_out = describe_way_out(first_of_weight(causes, WEIGHT_FAULT));
    cleanup_strlist struct strlist parts = { 0 };
    struct buffer message = { 0 };

    for (size_t i = 0; i < causes.count; i++) {
        const struct condition *cause = &causes.items[i];
        cleanup_free char *part =
            quotes_advice(cause) ? advice_removed(cause->message) : xstrdup(cause->message);

        if ((cause->weight == WEIGHT_FAULT || cause->weight == WEIGHT_PASSING) &&
            !is_quoted(causes, cause))
            strlist_add(&parts, part);
    }
    if (parts.count == 0)
        strlist_add(&parts, leading->message);

    /* An equal share each, so that a long cause cannot hide a later one. */
    size_t share = (MAX_CONDITION_MESSAGE_BYTES + 1 - strlen(way_out)) / parts.count - 1;
    for (size_t i = 0; i < parts.count; i++) {
        cleanup_free char *part = text_printable(parts.items[i], share);

        buffer_separate(&message, " ");
        buffer_add(&message, part);
    }
    buffer_add(&message, way_out);
    return buffer_take(&message);
}

static void add_ready(const struct condition_builder *builder, const struct condition *extra,
                      const char *message_if_ready)
{
    struct causes causes = { 0 };

    for (size_t i = 0; i < builder->result->count; i++) {
        if (builder->result->items[i].status != CONDITION_TRUE &&
            builder->result->items[i].weight != WEIGHT_NONE)
            *ARRAY_APPEND(causes.items, causes.count) = builder->result->items[i];
    }
    if (extra)
        *ARRAY_APPEND(causes.items, causes.count) = *extra;

    const struct condition *leading = leading_cause(causes);
    const struct condition *remark = first_of_weight(causes, WEIGHT_REMARK);

    if (leading) {
        cleanup_free char *message = sum_up(causes, leading);

        condition_builder_add(builder, CONDITION_READY, leading->status, leading->reason, "%s",
                              message);
    } else {
        condition_builder_add(builder, CONDITION_READY, CONDITION_TRUE,
                              remark ? remark->reason : REASON_ALL_CONDITIONS_TRUE, "%s",
                              remark ? remark->message : message_if_ready);
    }
    free(causes.items);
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
