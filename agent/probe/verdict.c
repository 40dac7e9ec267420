#include "agent/probe/verdict.h"

#include <inttypes.h>

#include "agent/protocols/opcua/status.h"
#include "common/http/fetch.h"

struct verdict verdict_on_failure(const struct net_failure *failure)
{
    if (!failure)
        return (struct verdict){ PROBE_SUCCEEDED };
    return (struct verdict){ failure->is_ours ? PROBE_UNKNOWN : PROBE_FAILED,
                             xstrdup(failure->cause) };
}

struct verdict verdict_on_http(int status, bool has_login)
{
    if (status >= 200 && status < 400)
        return (struct verdict){ PROBE_SUCCEEDED };
    if (status == HTTP_UNAUTHORIZED && has_login)
        return (struct verdict){ PROBE_UNKNOWN, xstrdup("it refuses the login: HTTP status 401"),
                                 .is_login_refused = true };
    return (struct verdict){ PROBE_FAILED, xasprintf("HTTP status %d", status) };
}

struct verdict verdict_on_register(const struct modbus *reply, const struct register_test *test,
                                   const char *unit)
{
    int64_t value = test->is_signed ? (int16_t)reply->value : reply->value;
    cleanup_free char *subject = xasprintf(
        "%s register %u of unit %s", test->is_input ? "input" : "holding", test->address, unit);

    if (reply->exception != 0) {
        cleanup_free char *exception = modbus_exception_describe(reply->exception);

        return (struct verdict){ PROBE_FAILED, xasprintf("%s: %s", subject, exception) };
    }
    if (value >= test->min && value <= test->max)
        return (struct verdict){ PROBE_SUCCEEDED };

    bool is_low = value < test->min;
    return (struct verdict){
        PROBE_FAILED,
        xasprintf("%s is %" PRId64 ", %s of %" PRId64, subject, value,
                  is_low ? "below the minimum" : "above the maximum",
                  is_low ? test->min : test->max),
    };
}

struct verdict verdict_on_opcua(const struct server_status *status,
                                const struct net_failure *failure)
{
    struct net_failure obstacle = { status->obstacle, status->obstacle_is_ours };

    if (failure || status->obstacle) {
        struct verdict verdict = verdict_on_failure(failure ? failure : &obstacle);

        /* Some servers refuse a login by ending the channel. */
        verdict.is_login_refused =
            status->is_login_refused ||
            (status->username && opcua_status_refuses_login(status->channel.refusal));
        return verdict;
    }
    if (status->state == SERVER_STATE_RUNNING)
        return (struct verdict){ PROBE_SUCCEEDED };
    return (struct verdict){
        PROBE_FAILED,
        xasprintf("the server's state is %s, not Running", server_state_name(status->state)),
    };
}
