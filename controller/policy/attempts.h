/* What has lately gone wrong with each broker resource, by name, and so when to try again.
 * Forgetting it costs only an early retry. Times are on the steady clock. */
#pragma once

#include "common/model/broker.h"

struct attempt {
    char *name;

    unsigned failures;  /* writes that failed in a row */
    char *refusal;      /* the API server's last answer, if it gave one */
    bool name_is_taken; /* by an object of another owner */
    int64_t retry_at_ms;

    unsigned losses; /* times it failed or was deleted by someone else */
    int64_t lost_ms;
    int64_t replace_at_ms;

    char *deleted_uid; /* we asked for this one to go, so that is no loss */
};

/* Zeroed is empty. */
struct attempts {
    struct attempt *items;
    size_t count;
};

void attempts_done(struct attempts *attempts);

/* Never NULL: a name without a history has a zeroed one. */
const struct attempt *attempts_get(const struct attempts *attempts, const char *name);

/* refusal may be NULL. */
void attempts_note_failure(struct attempts *attempts, const char *name, const char *refusal,
                           int64_t now_ms);
void attempts_note_name_taken(struct attempts *attempts, const char *name, const char *refusal,
                              int64_t now_ms);

/* A write has succeeded, or what was in its way is gone. */
void attempts_clear_failure(struct attempts *attempts, const char *name);
void attempts_note_deleting(struct attempts *attempts, const char *name, const char *uid);

/* Call for each change to an owned resource. Either side may be NULL. */
void attempts_observe(struct attempts *attempts, const struct broker *old, const struct broker *new,
                      int64_t now_ms);
