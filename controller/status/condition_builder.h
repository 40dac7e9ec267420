/* Builds an object's conditions in order, on top of the stored ones. */
#pragma once

#include "common/model/condition.h"

struct condition_builder {
    enum condition_subject subject;
    const struct conditions *stored;
    struct conditions *result;
    int64_t generation;
    int64_t now_ms; /* wall clock */
};

/* Makes the message one printable line within the limit. The transition time moves only with the
 * status. */
void condition_builder_add(const struct condition_builder *builder, const char *type,
                           enum condition_status status, const char *reason, const char *format,
                           ...) PRINTF_LIKE(5, 6);

/* For the condition added last. Without this, one that is not True is a fault. */
void condition_builder_weigh(const struct condition_builder *builder, enum condition_weight weight);

/* Adds Ready, summing up what was added so far and `extra`, a cause that has no condition of its
 * own (may be NULL). Then keeps the stored conditions that others have set. */
void condition_builder_finish(const struct condition_builder *builder,
                              const struct condition *extra, const char *message_if_ready);

/* Whether each stored condition of ours has the generation. */
bool conditions_are_stamped(const struct conditions *stored, const struct conditions *computed);
