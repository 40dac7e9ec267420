/* How the latest writes for one key have gone, and so when each may be tried again. Pure.
 * Forgetting it costs only an early retry. Times are on the steady clock. */
#pragma once

#include "common/json/json.h"

struct write_record {
    char *target;  /* what is written, as it follows "cannot": "delete Pod a-cam-pod" */
    char *refusal; /* why the last try failed; NULL if it did not, or got no answer */
    unsigned failures;
    int64_t retry_at_ms;

    uint64_t digest;     /* of the last write that was accepted */
    unsigned repeats;    /* times that the same write was needed again at once */
    bool may_have_stuck; /* it backs off only for being such a repeat */
};

/* Zeroed is empty. */
struct write_history {
    struct write_record *records;
    size_t count;
};

void write_history_done(struct write_history *history);

/* Never NULL: a target without a past has a zeroed record. history may be NULL. */
const struct write_record *write_history_get(const struct write_history *history,
                                             const char *target);

/* Whether a write must wait. One that may have stuck holds back only itself. */
bool write_record_holds(const struct write_record *record, uint64_t digest, int64_t now_ms);

/* Adds "cannot <target>: <refusal>" if the target's last try was refused. */
void write_history_quote(const struct write_history *history, const char *target,
                         struct strlist *clauses);

/* The target then waits 1 s, doubling to 30 s. refusal may be NULL. */
void write_history_failed(struct write_history *history, const char *target, const char *refusal,
                          int64_t now_ms);

/* For a write that the API server has accepted. `undone` says what its reply lacks, or is NULL.
 * Returns false, having noted a failure, in that case, and when the same write is needed again and
 * again. */
bool write_history_accepted(struct write_history *history, const char *target, uint64_t digest,
                            const char *undone, int64_t now_ms);

void write_history_forget(struct write_history *history, const char *target);

/* Forgets the records that are too old to matter. */
void write_history_expire(struct write_history *history, int64_t now_ms);

/* Equal for two bodies that differ only in the version or the tests that they depend on. */
uint64_t write_digest(const struct json *body);
