#include "cli/waiting.h"

#include <sys/param.h>

#include "cli/terminal.h"
#include "common/base/clock.h"
#include "common/base/duration.h"
#include "common/base/text.h"

struct waiting waiting_begin(struct session *session)
{
    int64_t timeout_ms = session->options->timeout_ms;

    return (struct waiting){ session, timeout_ms > 0 ? clock_steady_ms() + timeout_ms : NEVER_MS };
}

void waiting_done(struct waiting *waiting)
{
    strmap_done(&waiting->said);
}

void waiting_say(struct waiting *waiting, const char *subject, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    cleanup_free char *line = xvasprintf(format, arguments);
    va_end(arguments);

    if (!text_equal(strmap_get(&waiting->said, subject), line))
        terminal_say(stdout, "%s", line);
    strmap_set(&waiting->said, subject, line);
}

int waiting_await_news(struct waiting *waiting, int64_t limit_ms, const char *unfinished,
                       struct error *err)
{
    struct session *session = waiting->session;
    int64_t left_ms =
        waiting->deadline_ms == NEVER_MS ? NEVER_MS : waiting->deadline_ms - clock_steady_ms();

    if (left_ms <= 0) {
        cleanup_free char *timeout = duration_format(session->options->timeout_ms);

        return error_set(err, "%s after %s", unfinished, timeout);
    }
    session_await_news(session, MIN(left_ms, limit_ms));
    return 0;
}
