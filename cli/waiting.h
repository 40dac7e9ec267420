/* A command's wait for the cluster, within its --timeout, and what it has said meanwhile. */
#pragma once

#include "cli/session.h"

struct waiting {
    struct session *session;
    int64_t deadline_ms; /* steady clock; NEVER_MS without a timeout */
    struct strmap said;  /* the last line about each subject */
};

#define cleanup_waiting CLEANUP(waiting_done)

struct waiting waiting_begin(struct session *session);
void waiting_done(struct waiting *waiting);

/* Prints the line, unless it was the last one about the subject. */
void waiting_say(struct waiting *waiting, const char *subject, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Until a cache changes, and no longer than limit_ms. Once the time is up, it fails with
 * "<unfinished> after <timeout>". */
int waiting_await_news(struct waiting *waiting, int64_t limit_ms, const char *unfinished,
                       struct error *err);
