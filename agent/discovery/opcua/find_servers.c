#include "agent/discovery/opcua/find_servers.h"

#include <stdlib.h>

#include "agent/protocols/exchange.h"
#include "agent/protocols/opcua/url.h"
#include "common/base/clock.h"
#include "common/net/resolver.h"

#define CONNECT_TIMEOUT_MS (3 * SECOND_MS)
#define ANSWER_TIMEOUT_MS (5 * SECOND_MS)

struct find_servers {
    struct conversation conversation;
    struct exchange *exchange;
    void (*done)(void *context, const struct find_servers_result *result);
    void *context;
};

void find_servers_cancel(struct find_servers *call)
{
    if (!call)
        return;

    exchange_cancel(call->exchange);
    conversation_done(&call->conversation);
    free(call);
}

static void on_exchanged(void *context, const struct exchange_result *exchanged)
{
    struct find_servers *call = context;
    struct find_servers_result result = { .peer = exchanged->peer };

    if (exchanged->failure) {
        result.failure = *exchanged->failure;
        result.is_unresolved = failure_is_of_lookup(exchanged->failure);
    } else {
        result.answer = &call->conversation;
    }

    call->exchange = NULL;
    call->done(call->context, &result);
    find_servers_cancel(call);
}

struct find_servers *find_servers_start(struct dialer *dialer,
                                        const struct find_servers_request *request)
{
    struct find_servers *call = NEW(struct find_servers);
    cleanup_opcua_url struct opcua_url address = { 0 };

    opcua_url_parse(request->url, &address);
    struct exchange_request exchange = {
        .host = address.host,
        .port = opcua_url_port(&address),
        .is_from_device = request->is_from_device,
        .connect_timeout_ms = CONNECT_TIMEOUT_MS,
        .answer_timeout_ms = ANSWER_TIMEOUT_MS,
        .dialogue = &call->conversation.channel.dialogue,
        .done = on_exchanged,
        .context = call,
    };

    call->done = request->done;
    call->context = request->context;
    conversation_init(&call->conversation, request->url, clock_wall_ms());
    call->exchange = exchange_start(dialer, &exchange);
    return call;
}
