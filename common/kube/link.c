#include "common/kube/link.h"

#include <ctype.h>
#include <stdlib.h>

#include "common/base/buffer.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/timer.h"

/* An outage whose cause changes is logged again, but no more often than this. */
#define RELOG_INTERVAL_MS (10 * SECOND_MS)

/* An outage ends only when something is heard, and callers may be waiting for just that. */
#define OUTAGE_PING_MS (10 * SECOND_MS)

struct link {
    const char *server;
    int64_t heard_ms;
    char *outage;
    char *logged_cause;
    int64_t logged_ms;

    struct timer *quiet;
    int64_t quiet_ms;
    int64_t ping_timeout_ms;
    void (*ping)(void *context, int64_t timeout_ms);
    void *ping_context;

    void (*changed)(void *context);
    void *changed_context;
};

static int64_t seconds_from_environment(const char *name, int64_t fallback)
{
    int64_t seconds = 0;

    if (!text_to_int(getenv(name), &seconds) || seconds <= 0 || seconds > HOUR_MS / SECOND_MS)
        seconds = fallback;
    return seconds * SECOND_MS;
}

static void on_quiet(void *context)
{
    struct link *link = context;
    int64_t remaining_ms = link->heard_ms + link->quiet_ms - clock_steady_ms();

    if (remaining_ms > 0 && !link->outage)
        timer_start(link->quiet, remaining_ms);
    else
        link->ping(link->ping_context, link->ping_timeout_ms);
}

struct link *link_new(struct event_base *loop, const char *server,
                      void (*ping)(void *context, int64_t timeout_ms), void *context)
{
    struct link *link = NEW(struct link);

    link->server = server;
    link->ping = ping;
    link->ping_context = context;
    link->quiet = timer_new(loop, on_quiet, link);
    /* client-go's variables and defaults. */
    link->quiet_ms = seconds_from_environment("HTTP2_READ_IDLE_TIMEOUT_SECONDS", 30);
    link->ping_timeout_ms = seconds_from_environment("HTTP2_PING_TIMEOUT_SECONDS", 15);
    return link;
}

void link_free(struct link *link)
{
    if (!link)
        return;

    timer_free(link->quiet);
    free(link->outage);
    free(link->logged_cause);
    free(link);
}

void link_on_change(struct link *link, void (*changed)(void *context), void *context)
{
    link->changed = changed;
    link->changed_context = context;
}

void link_heard(struct link *link)
{
    link->heard_ms = clock_steady_ms();
    timer_start_by(link->quiet, link->quiet_ms);
    if (!link->outage)
        return;

    free(STEAL(link->outage));
    log_info("API server is reachable again", "server", link->server);
    if (link->changed)
        link->changed(link->changed_context);
}

/* libcurl's messages differ by the milliseconds that they quote. */
static char *without_digits(const char *text)
{
    struct buffer kept = { 0 };

    for (; *text; text++) {
        if (!isdigit((unsigned char)*text))
            buffer_add_bytes(&kept, text, 1);
    }
    return buffer_take(&kept);
}

void link_lost(struct link *link, const char *problem)
{
    cleanup_free char *cause = without_digits(problem);
    bool begins = !link->outage;
    bool may_log_again = clock_steady_ms() - link->logged_ms >= RELOG_INTERVAL_MS;

    if (begins || (may_log_again && !text_equal(cause, link->logged_cause))) {
        log_warn("cannot reach the API server; retrying", "server", link->server, "error", problem);
        text_replace(&link->logged_cause, cause);
        link->logged_ms = clock_steady_ms();
    }

    text_replace(&link->outage, problem);
    timer_start(link->quiet, OUTAGE_PING_MS);
    if (begins && link->changed)
        link->changed(link->changed_context);
}

bool link_silent_since(const struct link *link, int64_t steady_ms)
{
    return link->heard_ms <= steady_ms;
}

const char *link_outage(const struct link *link)
{
    return link->outage;
}
