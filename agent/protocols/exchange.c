#include "agent/protocols/exchange.h"

#include <errno.h>
#include <event2/event.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/base/duration.h"
#include "common/base/timer.h"
#include "common/net/address.h"

struct exchange {
    struct event_base *loop;
    struct exchange_request request; /* without its host */
    struct dial *dial;
    struct event *readable; /* owns the socket */
    struct timer *deadline;
    char *peer;
};

void exchange_cancel(struct exchange *exchange)
{
    if (!exchange)
        return;

    if (exchange->readable) {
        int fd = event_get_fd(exchange->readable);
        event_free(exchange->readable);
        close(fd);
    }
    dial_cancel(exchange->dial);
    timer_free(exchange->deadline);
    free(exchange->peer);
    free(exchange);
}

static void finish_with(struct exchange *exchange, const struct net_failure *failure)
{
    struct exchange_request request = exchange->request;
    cleanup_free char *peer = STEAL(exchange->peer);
    struct exchange_result result = { failure, peer, .has_connected = exchange->readable != NULL };

    exchange_cancel(exchange);
    request.done(request.context, &result);
}

static void fail(struct exchange *exchange, const char *cause)
{
    const struct dialogue *dialogue = exchange->request.dialogue;
    struct net_failure failure = { cause, dialogue->is_inconclusive };

    finish_with(exchange, dialogue->has_result ? NULL : &failure);
}

static void on_deadline(void *context)
{
    struct exchange *exchange = context;
    cleanup_free char *timeout = duration_format(exchange->request.answer_timeout_ms);
    cleanup_free char *cause =
        xasprintf("it accepts a connection, but gives no answer within %s", timeout);

    fail(exchange, cause);
}

/* Each request is small and follows an answer, so the socket has room for all of it. */
static void send_and_go_on(struct exchange *exchange)
{
    struct dialogue *dialogue = exchange->request.dialogue;
    struct buffer *to_send = &dialogue->to_send;
    int fd = event_get_fd(exchange->readable);
    bool was_sent = to_send->length == 0 || send(fd, to_send->data, to_send->length,
                                                 MSG_NOSIGNAL) == (ssize_t)to_send->length;

    buffer_done(to_send);
    if (dialogue->is_finished)
        finish_with(exchange, NULL);
    else if (!was_sent)
        fail(exchange, "it does not take our request");
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
    struct exchange *exchange = context;
    struct dialogue *dialogue = exchange->request.dialogue;
    cleanup_error struct error err = { 0 };
    char chunk[16384];
    ssize_t length = recv(fd, chunk, sizeof chunk, 0);

    if (length < 0 && (errno == EAGAIN || errno == EINTR))
        return;

    if (length <= 0)
        fail(exchange, "it closed the connection");
    else if (dialogue->feed(dialogue, chunk, (size_t)length, &err) < 0)
        fail(exchange, err.message);
    else
        send_and_go_on(exchange);
}

static void on_dialed(void *context, int fd, const struct net_failure *failure)
{
    struct exchange *exchange = context;

    exchange->dial = NULL;
    if (failure) {
        finish_with(exchange, failure);
        return;
    }

    cleanup_free char *address = address_of_peer(fd);
    if (address)
        exchange->peer = address_join(address, exchange->request.port);

    exchange->readable =
        must_exist(event_new(exchange->loop, fd, EV_READ | EV_PERSIST, on_readable, exchange));
    event_add(exchange->readable, NULL);
    timer_start(exchange->deadline, exchange->request.answer_timeout_ms);
    send_and_go_on(exchange);
}

struct exchange *exchange_start(struct dialer *dialer, const struct exchange_request *request)
{
    struct exchange *exchange = NEW(struct exchange);
    struct dial_request dial = {
        .host = request->host,
        .port = request->port,
        .is_from_device = request->is_from_device,
        .timeout_ms = request->connect_timeout_ms,
        .done = on_dialed,
        .context = exchange,
    };

    exchange->loop = dialer_loop(dialer);
    exchange->request = *request;
    exchange->request.host = NULL;
    exchange->deadline = timer_new(exchange->loop, on_deadline, exchange);
    exchange->dial = dial_start(dialer, &dial);
    return exchange;
}
