/* Builds an object's conditions in order, on top of the stored ones. */
#pragma once

#include "common/model/condition.h"

#define REASON_WRITE_REFUSED "WriteRefused"
#define REASON_WATCH_FAILED "WatchFailed"

struct verdicts {
    const struct conditions *stored;
    struct conditions *result;
    int64_t generation;
    int64_t now_ms; /* wall clock */
};

/* Makes the message one printable line within the limit. The transition time moves only with the
 * status. */
void verdicts_add(const struct verdicts *verdicts, const char *type, enum condition_status status,
                  const char *reason, const char *format, ...) PRINTF_LIKE(5, 6);

/* Adds Ready, summing up what was added so far and `extra`, a cause that has no condition of its
 * own (may be NULL). Then keeps the stored conditions whose type is not in the NULL-ended `ours`.
 */
void verdicts_finish(const struct verdicts *verdicts, const struct condition *extra,
                     const char *message_if_ready, const char *const *ours);

/* Whether each stored condition of ours has the generation. */
bool verdicts_are_stamped(const struct conditions *stored, const struct conditions *computed);

/* A Kubernetes Event to record once the write that it tells of has succeeded. */
struct notice {
    char *reason;
    char *note;
    bool is_warning;
};

struct notices {
    struct notice *items;
    size_t count;
};

void notices_done(struct notices *notices);
void notices_add(struct notices *notices, bool is_warning, const char *reason, const char *format,
                 ...) PRINTF_LIKE(4, 5);

/* One for each condition whose status or reason has changed. */
void notices_add_transitions(struct notices *notices, const struct conditions *stored,
                             const struct conditions *computed);
