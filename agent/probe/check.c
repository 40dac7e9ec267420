#include "agent/probe/check.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/probe/expand.h"
#include "agent/probe/program.h"
#include "agent/probe/verdict.h"
#include "agent/protocols/exchange.h"
#include "agent/protocols/opcua/url.h"
#include "agent/protocols/rtsp.h"
#include "common/base/clock.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "common/http/fetch.h"
#include "common/model/names.h"

#define SEARCH_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* Leaves room for the cause in a row's message. */
#define MAX_URL_BYTES_SHOWN 120

struct check {
    struct probe_target target;
    struct register_test register_test;
    bool has_login;
    void (*done)(void *context, const struct check_result *result);
    void *context;

    /* One of these runs. */
    struct dial *dial;
    struct fetch *fetch;
    struct rtsp *rtsp;
    struct exchange *exchange;
    struct process *process;

    /* The exchange has one of these. */
    struct modbus modbus;
    struct server_status opcua;
};

void check_cancel(struct check *check)
{
    if (!check)
        return;

    dial_cancel(check->dial);
    fetch_cancel(check->fetch);
    rtsp_cancel(check->rtsp);
    exchange_cancel(check->exchange);
    process_free(check->process);
    modbus_done(&check->modbus);
    server_status_done(&check->opcua);
    probe_target_done(&check->target);
    free(check);
}

static void finish(struct check *check, const struct check_result *result)
{
    struct check ended = *check;

    check_cancel(check);
    ended.done(ended.context, result);
}

static char *target_to_show(const struct probe_target *target)
{
    if (!target->url)
        return xasprintf("%s port %s", target->host, target->port);

    /* The login and the query may hold a password. */
    cleanup_free char *without_query = xstrndup(target->url, strcspn(target->url, "?#"));
    cleanup_free char *url = device_id_as_stored(without_query);
    return text_printable(url, MAX_URL_BYTES_SHOWN);
}

/* Takes ownership of the verdict's cause. */
static void conclude(struct check *check, struct verdict verdict)
{
    cleanup_free char *cause = verdict.cause;
    cleanup_free char *target = target_to_show(&check->target);
    cleanup_free char *message = cause ? xasprintf("%s: %s", target, cause) : xstrdup("");

    finish(check, &(struct check_result){ verdict.state, message, verdict.is_login_refused });
}

/* Expanding has checked it. */
static int64_t number_of(const char *text)
{
    int64_t number = 0;

    text_to_int(text, &number);
    return number;
}

static void on_dialled(void *context, int fd, const struct net_failure *failure)
{
    struct check *check = context;

    check->dial = NULL;
    if (!failure)
        close(fd);
    conclude(check, verdict_on_failure(failure));
}

static void start_tcp(struct check *check, struct dialer *dialer, int64_t timeout_ms)
{
    struct dial_request request = {
        .host = check->target.host,
        .port = (uint16_t)number_of(check->target.port),
        .timeout_ms = timeout_ms,
        .done = on_dialled,
        .context = check,
    };

    check->dial = dial_start(dialer, &request);
}

static void on_fetched(void *context, int status, const struct buffer *body,
                       const struct net_failure *failure)
{
    struct check *check = context;

    check->fetch = NULL;
    conclude(check,
             failure ? verdict_on_failure(failure) : verdict_on_http(status, check->has_login));
}

static void start_http(struct check *check, struct http_transport *http,
                       const struct check_request *request)
{
    struct fetch_request fetch = {
        .url = check->target.url,
        .timeout_ms = request->probe->timeout_ms,
        .done = on_fetched,
        .context = check,
        .status_only = true,
        .username = request->username,
        .password = request->password,
        .allows_basic = true,
    };

    check->fetch = fetch_start(http, &fetch);
}

static void on_rtsp(void *context, const struct rtsp_result *result)
{
    struct check *check = context;
    struct verdict verdict = verdict_on_failure(result->failure);

    check->rtsp = NULL;
    verdict.is_login_refused = result->is_login_refused;
    conclude(check, verdict);
}

static void start_rtsp(struct check *check, struct http_transport *http,
                       const struct check_request *request)
{
    struct rtsp_request rtsp = {
        .url = check->target.url,
        .username = request->username,
        .password = request->password,
        .goal = request->probe->awaits_media ? RTSP_PLAYS : RTSP_DESCRIBES,
        .timeout_ms = request->probe->timeout_ms,
        .done = on_rtsp,
        .context = check,
    };

    check->rtsp = rtsp_start(http, &rtsp);
}

static void on_exchanged(void *context, const struct exchange_result *result)
{
    struct check *check = context;

    check->exchange = NULL;
    if (check->target.kind == PROBE_OPCUA)
        conclude(check, verdict_on_opcua(&check->opcua, result->failure));
    else if (result->failure)
        conclude(check, verdict_on_failure(result->failure));
    else
        conclude(check,
                 verdict_on_register(&check->modbus, &check->register_test, check->target.unit));
}

static void start_exchange(struct check *check, struct dialer *dialer, int64_t timeout_ms,
                           struct exchange_request request)
{
    request.is_from_device = true;
    request.connect_timeout_ms = timeout_ms;
    request.answer_timeout_ms = timeout_ms;
    request.done = on_exchanged;
    request.context = check;
    check->exchange = exchange_start(dialer, &request);
}

static void start_modbus(struct check *check, struct dialer *dialer, const struct probe *probe)
{
    const struct probe_target *target = &check->target;
    const struct register_test *test = &probe->register_test;

    check->register_test = *test;
    modbus_init_read(&check->modbus, (uint8_t)number_of(target->unit),
                     test->is_input ? MODBUS_READ_INPUT : MODBUS_READ_HOLDING, test->address);
    start_exchange(check, dialer, probe->timeout_ms,
                   (struct exchange_request){ target->host, (uint16_t)number_of(target->port),
                                              .dialogue = &check->modbus.dialogue });
}

static void start_opcua(struct check *check, struct dialer *dialer,
                        const struct check_request *request)
{
    cleanup_opcua_url struct opcua_url url = { 0 };
    struct server_status_request status = {
        .url = check->target.url,
        .username = request->username,
        .password = request->password,
        .wall_ms = clock_wall_ms(),
    };

    opcua_url_parse(check->target.url, &url);
    server_status_init(&check->opcua, &status);
    start_exchange(check, dialer, request->probe->timeout_ms,
                   (struct exchange_request){ url.host, opcua_url_port(&url),
                                              .dialogue = &check->opcua.channel.dialogue });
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

    finish(context,
           &(struct check_result){ result->failure ? PROBE_FAILED : PROBE_SUCCEEDED, message });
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
    else if (probe->target.kind == PROBE_HTTP)
        start_http(check, tools->http, request);
    else if (probe->target.kind == PROBE_RTSP)
        start_rtsp(check, tools->http, request);
    else if (probe->target.kind == PROBE_MODBUS)
        start_modbus(check, tools->dialer, probe);
    else
        start_opcua(check, tools->dialer, request);
    return 0;
}

struct check *check_start(const struct check_tools *tools, const struct check_request *request,
                          struct error *err)
{
    struct check *check = NEW(struct check);

    check->has_login = request->username != NULL;
    check->done = request->done;
    check->context = request->context;
    if (start(check, tools, request, err) < 0)
        check_cancel(STEAL(check));
    return check;
}
