#include "agent/probe/check.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/probe/expand.h"
#include "agent/probe/program.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "common/http/fetch.h"
#include "common/model/names.h"

#define SEARCH_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* Leaves room for the cause in a row's message. */
#define MAX_URL_BYTES_SHOWN 120

struct check {
    struct probe_target target;
    void (*done)(void *context, enum probe_state state, const char *message);
    void *context;

    /* One of these runs. */
    struct dial *dial;
    struct fetch *fetch;
    struct process *process;
};

void check_cancel(struct check *check)
{
    if (!check)
        return;

    dial_cancel(check->dial);
    fetch_cancel(check->fetch);
    process_free(check->process);
    probe_target_done(&check->target);
    free(check);
}

static void finish(struct check *check, enum probe_state state, const char *message)
{
    struct check ended = *check;

    check_cancel(check);
    ended.done(ended.context, state, message);
}

/* Our own trouble does not count against the device. */
static enum probe_state state_after(const struct net_failure *failure)
{
    if (!failure)
        return PROBE_SUCCEEDED;
    return failure->is_ours ? PROBE_UNKNOWN : PROBE_FAILED;
}

static void on_dialled(void *context, int fd, const struct net_failure *failure)
{
    struct check *check = context;
    cleanup_free char *message = NULL;

    check->dial = NULL;
    if (failure)
        message =
            xasprintf("%s port %s: %s", check->target.host, check->target.port, failure->cause);
    else
        close(fd);

    finish(check, state_after(failure), text_or(message, ""));
}

static void start_tcp(struct check *check, struct dialer *dialer, int64_t timeout_ms)
{
    int64_t port = 0;

    text_to_int(check->target.port, &port);
    struct dial_request request = {
        .host = check->target.host,
        .port = (uint16_t)port,
        .timeout_ms = timeout_ms,
        .done = on_dialled,
        .context = check,
    };
    check->dial = dial_start(dialer, &request);
}

/* The login and the query may hold a password. */
static char *url_to_show(const char *url)
{
    cleanup_free char *without_query = xstrndup(url, strcspn(url, "?#"));

    return device_id_as_stored(without_query);
}

static void on_fetched(void *context, int status, const struct buffer *body,
                       const struct net_failure *failure)
{
    struct check *check = context;
    cleanup_free char *url = url_to_show(check->target.url);
    cleanup_free char *shown = text_printable(url, MAX_URL_BYTES_SHOWN);
    cleanup_free char *message = failure ? xasprintf("%s: %s", shown, failure->cause)
                                         : xasprintf("%s: HTTP status %d", shown, status);

    check->fetch = NULL;
    if (failure)
        finish(check, state_after(failure), message);
    else if (status >= 200 && status < 400)
        finish(check, PROBE_SUCCEEDED, "");
    else
        finish(check, PROBE_FAILED, message);
}

static void start_http(struct check *check, struct http_transport *http, int64_t timeout_ms)
{
    struct fetch_request request = {
        .url = check->target.url,
        .timeout_ms = timeout_ms,
        .done = on_fetched,
        .context = check,
        .status_only = true,
    };

    check->fetch = fetch_start(http, &request);
}

static char *first_line(const char *text)
{
    cleanup_free char *line = xstrndup(text, strcspn(text, "\n"));

    return text_trimmed(text_without_byte_order_mark(line));
}

static void on_exited(void *context, const struct process_result *result)
{
    cleanup_free char *output = text_trimmed(result->output);
    cleanup_free char *said = first_line(text_or(output, result->errors));
    cleanup_free char *message = NULL;

    if (!result->failure || (result->has_exit_code && said[0] != '\0'))
        message = xstrdup(said);
    else
        message = xasprintf("the program %s%s%s", result->failure, said[0] ? ": " : "", said);

    finish(context, result->failure ? PROBE_FAILED : PROBE_SUCCEEDED, message);
}

static int start_exec(struct check *check, const struct check_tools *tools,
                      const struct check_request *request, struct error *err)
{
    char **program = &check->target.command.items[0];
    cleanup_free char *path = probe_program_find(tools->probe_directory, *program, err);
    cleanup_strmap struct strmap environment = { 0 };

    if (!path)
        return -1;
    text_replace(program, path);

    /* With the prefix, no device can set LD_PRELOAD or PATH. */
    strmap_set(&environment, "PATH", SEARCH_PATH);
    for (size_t i = 0; i < request->properties->count; i++) {
        const struct strmap_entry *property = &request->properties->entries[i];
        cleanup_free char *name = xasprintf("DEVICE_%s", property->key);

        if (!strchr(name, '='))
            strmap_set(&environment, name, property->value);
    }

    struct process_request process = {
        .arguments = &check->target.command,
        .environment = &environment,
        .is_confined = true,
        .timeout_ms = request->probe->timeout_ms,
        .finished = on_exited,
        .context = check,
    };
    check->process = process_start(dialer_loop(tools->dialer), &process, err);
    return check->process ? 0 : error_set(err, "%s %s", path, err->message);
}

static int start(struct check *check, const struct check_tools *tools,
                 const struct check_request *request, struct error *err)
{
    const struct probe *probe = request->probe;

    if (probe_target_expand(&probe->target, request->properties, &check->target, err) < 0)
        return -1;
    if (probe->target.kind == PROBE_EXEC)
        return start_exec(check, tools, request, err);

    if (probe->target.kind == PROBE_TCP)
        start_tcp(check, tools->dialer, probe->timeout_ms);
    else
        start_http(check, tools->http, probe->timeout_ms);
    return 0;
}

struct check *check_start(const struct check_tools *tools, const struct check_request *request,
                          struct error *err)
{
    struct check *check = NEW(struct check);

    check->done = request->done;
    check->context = request->context;
    if (start(check, tools, request, err) < 0)
        check_cancel(STEAL(check));
    return check;
}
