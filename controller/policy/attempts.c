#include "controller/policy/attempts.h"

#include <stdlib.h>

#include "common/base/backoff.h"
#include "common/base/clock.h"
#include "common/base/text.h"

#define FIRST_RETRY_MS SECOND_MS
#define MAX_RETRY_MS (30 * SECOND_MS)
#define FIRST_REPLACE_DELAY_MS (2 * SECOND_MS)
#define MAX_REPLACE_DELAY_MS (5 * MINUTE_MS)

/* Longer than the longest delay, or a broker that always fails would be forgiven. */
#define FORGIVE_AFTER_MS (10 * MINUTE_MS)

static void attempt_done(struct attempt *attempt)
{
    free(attempt->name);
    free(attempt->refusal);
    free(attempt->deleted_uid);
}

void attempts_done(struct attempts *attempts)
{
    for (size_t i = 0; i < attempts->count; i++)
        attempt_done(&attempts->items[i]);
    free(attempts->items);
    *attempts = (struct attempts){ 0 };
}

static struct attempt *find(const struct attempts *attempts, const char *name)
{
    for (size_t i = 0; i < attempts->count; i++) {
        if (text_equal(attempts->items[i].name, name))
            return &attempts->items[i];
    }
    return NULL;
}

static struct attempt *find_or_add(struct attempts *attempts, const char *name)
{
    struct attempt *attempt = find(attempts, name);

    if (!attempt) {
        attempt = ARRAY_APPEND(attempts->items, attempts->count);
        attempt->name = xstrdup(name);
    }
    return attempt;
}

const struct attempt *attempts_get(const struct attempts *attempts, const char *name)
{
    static const struct attempt none;
    const struct attempt *attempt = find(attempts, name);

    return attempt ? attempt : &none;
}

void attempts_note_failure(struct attempts *attempts, const char *name, const char *refusal,
                           int64_t now_ms)
{
    struct attempt *attempt = find_or_add(attempts, name);

    attempt->failures++;
    attempt->retry_at_ms = now_ms + backoff_ms(FIRST_RETRY_MS, MAX_RETRY_MS, attempt->failures);
    if (refusal)
        text_replace(&attempt->refusal, refusal);
}

void attempts_note_name_taken(struct attempts *attempts, const char *name, const char *refusal,
                              int64_t now_ms)
{
    attempts_note_failure(attempts, name, refusal, now_ms);
    find_or_add(attempts, name)->name_is_taken = true;
}

void attempts_clear_failure(struct attempts *attempts, const char *name)
{
    struct attempt *attempt = find(attempts, name);

    if (!attempt)
        return;

    attempt->failures = 0;
    attempt->name_is_taken = false;
    attempt->retry_at_ms = 0;
    free(STEAL(attempt->refusal));
}

void attempts_note_deleting(struct attempts *attempts, const char *name, const char *uid)
{
    text_replace(&find_or_add(attempts, name)->deleted_uid, uid);
}

static bool is_alive(const struct broker *broker)
{
    return broker && !broker->object.terminating && broker->state != BROKER_FAILED;
}

static void note_loss(struct attempt *attempt, int64_t now_ms)
{
    if (now_ms - attempt->lost_ms > FORGIVE_AFTER_MS)
        attempt->losses = 0;

    attempt->replace_at_ms = now_ms;
    if (attempt->losses > 0)
        attempt->replace_at_ms +=
            backoff_ms(FIRST_REPLACE_DELAY_MS, MAX_REPLACE_DELAY_MS, attempt->losses);
    attempt->losses++;
    attempt->lost_ms = now_ms;
}

void attempts_observe(struct attempts *attempts, const struct broker *old, const struct broker *new,
                      int64_t now_ms)
{
    if (!old && new)
        attempts_clear_failure(attempts, new->object.name);
    if (!is_alive(old) || is_alive(new))
        return;

    struct attempt *attempt = find_or_add(attempts, old->object.name);
    if (!text_equal(attempt->deleted_uid, old->object.uid))
        note_loss(attempt, now_ms);
}
