#include "agent/discovery/opcua/find_servers.h"

#include <errno.h>
#include <event2/event.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/discovery/opcua/url.h"
#include "common/base/clock.h"
#include "common/base/timer.h"
#include "common/net/resolver.h"

#define CONNECT_TIMEOUT_MS (3 * SECOND_MS)
#define ANSWER_TIMEOUT_MS (5 * SECOND_MS)

struct find_servers {
    struct event_base *loop;
    struct conversation conversation;
    struct dial *dial;
    struct event *readable; /* owns the socket */
    struct timer *deadline;
    char *peer;
    void (*done)(void *context, const struct find_servers_result *result);
    void *context;
};

void find_servers_cancel(struct find_servers *call)
{
    if (!call)
        return;

    if (call->readable) {
        int fd = event_get_fd(call->readable);
        event_free(call->readable);
        close(fd);
    }
    dial_cancel(call->dial);
    timer_free(call->deadline);
    conversation_done(&call->conversation);
    free(call->peer);
    free(call);
}

static void finish_with(struct find_servers *call, struct find_servers_result result)
{
    struct find_servers ended = *call;

    call->conversation = (struct conversation){ 0 };
    call->peer = NULL;
    find_servers_cancel(call);

    result.answer = result.failure.cause ? NULL : &ended.conversation;
    result.peer = ended.peer;
    ended.done(ended.context, &result);
    conversation_done(&ended.conversation);
    free(ended.peer);
}

static void finish(struct find_servers *call, const char *cause_or_null)
{
    struct net_failure failure = { cause_or_null, call->conversation.is_inconclusive };

    finish_with(call, (struct find_servers_result){ .failure = failure });
}

static void on_deadline(void *call)
{
    finish(call, "it accepts a connection, but gives no answer within 5s");
}

/* Each request is small and follows an answer, so the socket has room for all of it. */
static void send_and_go_on(struct find_servers *call)
{
    struct buffer *to_send = &call->conversation.to_send;
    bool was_sent =
        to_send->length == 0 || send(event_get_fd(call->readable), to_send->data, to_send->length,
                                     MSG_NOSIGNAL) == (ssize_t)to_send->length;

    buffer_done(to_send);
    if (call->conversation.is_finished)
        finish(call, NULL);
    else if (!was_sent)
        finish(call, "it does not take our request");
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
    struct find_servers *call = context;
    cleanup_error struct error err = { 0 };
    char chunk[16384];
    ssize_t length = recv(fd, chunk, sizeof chunk, 0);

    if (length < 0 && (errno == EAGAIN || errno == EINTR))
        return;

    if (length <= 0)
        finish(call, "it closed the connection");
    else if (conversation_feed(&call->conversation, chunk, (size_t)length, &err) < 0)
        finish(call, err.message);
    else
        send_and_go_on(call);
}

static char *describe_peer(int fd)
{
    struct sockaddr_storage address = { 0 };
    socklen_t size = sizeof address;
    char host[NI_MAXHOST] = "";
    char port[NI_MAXSERV] = "";

    if (getpeername(fd, (struct sockaddr *)&address, &size) < 0 ||
        getnameinfo((const struct sockaddr *)&address, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return NULL;
    return xasprintf("%s %s", host, port);
}

static void on_dialed(void *context, int fd, const struct net_failure *failure)
{
    struct find_servers *call = context;

    call->dial = NULL;
    if (failure) {
        finish_with(call,
                    (struct find_servers_result){ .failure = *failure,
                                                  .is_unresolved = failure_is_of_lookup(failure) });
        return;
    }

    call->peer = describe_peer(fd);
    call->readable = must_exist(event_new(call->loop, fd, EV_READ | EV_PERSIST, on_readable, call));
    event_add(call->readable, NULL);
    timer_start(call->deadline, ANSWER_TIMEOUT_MS);
    send_and_go_on(call);
}

struct find_servers *find_servers_start(struct dialer *dialer,
                                        const struct find_servers_request *request)
{
    struct find_servers *call = NEW(struct find_servers);
    cleanup_opcua_url struct opcua_url address = { 0 };

    opcua_url_parse(request->url, &address);
    struct dial_request dial = {
        .host = address.host,
        .port = opcua_url_port(&address),
        .is_from_device = request->is_from_device,
        .timeout_ms = CONNECT_TIMEOUT_MS,
        .done = on_dialed,
        .context = call,
    };

    call->loop = dialer_loop(dialer);
    call->done = request->done;
    call->context = request->context;
    conversation_init(&call->conversation, request->url, clock_wall_ms());
    call->deadline = timer_new(call->loop, on_deadline, call);
    call->dial = dial_start(dialer, &dial);
    return call;
}
