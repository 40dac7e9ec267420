#include "common/serve/endpoints.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/http.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/metrics.h"
#include "common/base/text.h"
#include "common/kube/workqueue.h"
#include "common/net/dialer.h"
#include "common/serve/process_metrics.h"

#define MAX_REQUEST_BYTES 8192
#define REQUEST_TIMEOUT_SECONDS 10
#define MAX_PROBLEM_BYTES 1024

struct endpoints {
    struct evhttp *http;
    readiness_check *check;
    metrics_collector *collect;
    void *context;
};

static void answer(struct evhttp_request *request, const char *problem)
{
    cleanup_free char *line = text_printable(text_or(problem, "ok"), MAX_PROBLEM_BYTES);

    evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type",
                      "text/plain; charset=utf-8");
    evbuffer_add_printf(evhttp_request_get_output_buffer(request), "%s\n", line);
    evhttp_send_reply(request, problem ? HTTP_SERVUNAVAIL : HTTP_OK, NULL, NULL);
}

/* Everything runs on the loop that answers this, so an answer proves that the loop turns. */
static void on_healthz(struct evhttp_request *request, void *context)
{
    cleanup_free char *stuck = workqueues_find_stuck(clock_steady_ms());

    answer(request, stuck);
}

static void on_metrics(struct evhttp_request *request, void *context)
{
    const struct endpoints *endpoints = context;
    cleanup_buffer struct buffer text = { 0 };

    process_metrics_collect();
    workqueues_collect_metrics();
    endpoints->collect(endpoints->context);
    metrics_write(&text);

    evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type",
                      "text/plain; version=0.0.4; charset=utf-8");
    evbuffer_add(evhttp_request_get_output_buffer(request), text.data, text.length);
    evhttp_send_reply(request, HTTP_OK, NULL, NULL);
}

static void on_readyz(struct evhttp_request *request, void *context)
{
    const struct endpoints *endpoints = context;

    answer(request, endpoints->check(endpoints->context));
}

static int bind_address(struct evhttp *http, const char *address, struct error *err)
{
    cleanup_free char *host = NULL;
    uint16_t port = 0;

    if (address_split(address, &host, &port, err) < 0)
        return error_set(err, "%s; try 127.0.0.1:8080", err->message);

    /* With no host, take every address of both families, or of IPv4 where there is no IPv6. */
    if (text_is_empty(host) && evhttp_bind_socket(http, "::", port) == 0)
        return 0;

    errno = 0;
    if (evhttp_bind_socket(http, text_or(host, "0.0.0.0"), port) < 0)
        return error_set(err, "cannot listen on %s: %s", address,
                         errno ? strerror(errno) : "unknown host");
    return 0;
}

struct endpoints *endpoints_new(struct event_base *loop, const char *address,
                                readiness_check *check, metrics_collector *collect, void *context,
                                struct error *err)
{
    struct endpoints *endpoints = NEW(struct endpoints);

    endpoints->check = check;
    endpoints->collect = collect;
    endpoints->context = context;
    endpoints->http = must_exist(evhttp_new(loop));
    evhttp_set_allowed_methods(endpoints->http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
    evhttp_set_max_headers_size(endpoints->http, MAX_REQUEST_BYTES);
    evhttp_set_max_body_size(endpoints->http, MAX_REQUEST_BYTES);
    evhttp_set_timeout(endpoints->http, REQUEST_TIMEOUT_SECONDS);
    evhttp_set_cb(endpoints->http, "/healthz", on_healthz, endpoints);
    evhttp_set_cb(endpoints->http, "/readyz", on_readyz, endpoints);
    evhttp_set_cb(endpoints->http, "/metrics", on_metrics, endpoints);
    process_metrics_start();

    if (bind_address(endpoints->http, address, err) < 0)
        endpoints_free(STEAL(endpoints));
    return endpoints;
}

void endpoints_free(struct endpoints *endpoints)
{
    if (!endpoints)
        return;

    evhttp_free(endpoints->http);
    free(endpoints);
}
