#include "common/serve/loop.h"

#include <event2/event.h>
#include <signal.h>
#include <sodium.h>

#include "common/base/log.h"

static void log_from_libevent(int severity, const char *message)
{
    log_debug("libevent", "says", message);
}

struct event_base *loop_new(struct error *err)
{
    if (sodium_init() < 0) {
        error_set(err, "libsodium could not start");
        return NULL;
    }

    signal(SIGPIPE, SIG_IGN);
    event_set_log_callback(log_from_libevent);

    struct event_base *loop = event_base_new();
    if (!loop)
        error_set(err, "the event loop could not start");
    return loop;
}
