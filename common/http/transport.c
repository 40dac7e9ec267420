#include "common/http/transport.h"

#include <event2/event.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/socket.h>
#include <unistd.h>
#include <utlist.h>

#include "common/base/buffer.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/base/timer.h"

#define KEEPALIVE_SECONDS 30L
#define UNACKNOWLEDGED_LIMIT_MS 60000U

struct http_transfer {
    struct http_transport *transport;
    CURL *easy;
    struct curl_slist *headers;
    struct http_callbacks callbacks;
    void *context;
    struct buffer received;
    bool has_news;
    char *date; /* the header's value */
    char error[CURL_ERROR_SIZE];
    struct http_transfer *prev, *next;
};

struct http_transport {
    struct event_base *loop;
    CURLM *multi;
    struct timer *timer;
    struct http_transfer *transfers;
    int *sockets;
    size_t socket_count;
};

static struct http_transfer *first_with_news(const struct http_transport *transport)
{
    struct http_transfer *transfer = NULL;

    DL_FOREACH(transport->transfers, transfer) {
        if (transfer->has_news)
            return transfer;
    }
    return NULL;
}

static void deliver_received(struct http_transfer *transfer)
{
    cleanup_buffer struct buffer received = transfer->received;
    long status = 0;

    transfer->received = (struct buffer){ 0 };
    transfer->has_news = false;
    curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
    transfer->callbacks.received(transfer->context, (int)status, buffer_text(&received),
                                 received.length);
}

static void deliver_end(CURL *easy, CURLcode code)
{
    struct http_transfer *transfer = NULL;
    curl_off_t retry_after = 0;

    curl_easy_getinfo(easy, CURLINFO_PRIVATE, &transfer);
    curl_easy_getinfo(easy, CURLINFO_RETRY_AFTER, &retry_after);

    cleanup_free char *error = NULL;
    if (code != CURLE_OK)
        error = xstrdup(text_or(transfer->error, curl_easy_strerror(code)));

    struct http_outcome outcome = { .code = code, .error = error };
    long os_errno = 0;

    curl_easy_getinfo(easy, CURLINFO_OS_ERRNO, &os_errno);
    outcome.os_errno = (int)os_errno;
    if (!transfer->callbacks.omits_date)
        outcome.date_ms = http_transfer_date_ms(transfer);
    if (retry_after > 0 && retry_after <= HOUR_MS / SECOND_MS)
        outcome.retry_after_ms = retry_after * SECOND_MS;

    struct http_callbacks callbacks = transfer->callbacks;
    void *context = transfer->context;
    http_transfer_cancel(transfer);
    callbacks.finished(context, &outcome);
}

static void advance(struct http_transport *transport, curl_socket_t fd, int readiness)
{
    int unused = 0;

    curl_multi_socket_action(transport->multi, fd, readiness, &unused);

    /* Each callback may change the list, so search anew after each. */
    for (;;) {
        struct http_transfer *transfer = first_with_news(transport);
        if (transfer) {
            deliver_received(transfer);
            continue;
        }

        const CURLMsg *message = curl_multi_info_read(transport->multi, &unused);
        if (!message)
            return;
        deliver_end(message->easy_handle, message->data.result);
    }
}

static void on_socket_ready(evutil_socket_t fd, short what, void *transport)
{
    int readiness = 0;

    if (what & EV_READ)
        readiness |= CURL_CSELECT_IN;
    if (what & EV_WRITE)
        readiness |= CURL_CSELECT_OUT;
    advance(transport, fd, readiness);
}

static void on_timer(void *transport)
{
    advance(transport, CURL_SOCKET_TIMEOUT, 0);
}

static int watch_socket(CURL *easy, curl_socket_t fd, int wanted, void *context, void *old_event)
{
    struct http_transport *transport = context;
    struct event *event = NULL;
    short what = EV_PERSIST;

    if (old_event)
        event_free(old_event);

    if (wanted != CURL_POLL_REMOVE) {
        if (wanted & CURL_POLL_IN)
            what |= EV_READ;
        if (wanted & CURL_POLL_OUT)
            what |= EV_WRITE;
        event = must_exist(event_new(transport->loop, fd, what, on_socket_ready, transport));
        event_add(event, NULL);
    }
    curl_multi_assign(transport->multi, fd, event);
    return 0;
}

static int set_timer(CURLM *multi, long delay_ms, void *context)
{
    struct http_transport *transport = context;

    timer_start(transport->timer, delay_ms < 0 ? NEVER_MS : delay_ms);
    return 0;
}

static int on_socket_opened(void *context, curl_socket_t fd, curlsocktype purpose)
{
    struct http_transport *transport = context;
    unsigned limit_ms = UNACKNOWLEDGED_LIMIT_MS;

    evutil_make_socket_closeonexec(fd);
    setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &limit_ms, sizeof limit_ms);
    *ARRAY_APPEND(transport->sockets, transport->socket_count) = fd;
    return CURL_SOCKOPT_OK;
}

static int close_socket(void *context, curl_socket_t fd)
{
    struct http_transport *transport = context;

    for (size_t i = 0; i < transport->socket_count; i++) {
        if (transport->sockets[i] == fd) {
            ARRAY_REMOVE(transport->sockets, transport->socket_count, i);
            break;
        }
    }
    return close(fd);
}

struct http_transport *http_transport_new(struct event_base *loop)
{
    struct http_transport *transport = NEW(struct http_transport);

    curl_global_init(CURL_GLOBAL_DEFAULT);
    transport->loop = loop;
    transport->timer = timer_new(loop, on_timer, transport);
    transport->multi = must_exist(curl_multi_init());
    curl_multi_setopt(transport->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(transport->multi, CURLMOPT_SOCKETDATA, transport);
    curl_multi_setopt(transport->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(transport->multi, CURLMOPT_TIMERDATA, transport);
    return transport;
}

void http_transport_free(struct http_transport *transport)
{
    struct http_transfer *transfer = NULL;
    struct http_transfer *next = NULL;

    if (!transport)
        return;

    DL_FOREACH_SAFE(transport->transfers, transfer, next)
        http_transfer_cancel(transfer);
    /* A polite TLS goodbye could wait for a peer that is gone. */
    http_transport_drop_connections(transport);
    curl_multi_cleanup(transport->multi);
    curl_global_cleanup();
    timer_free(transport->timer);
    free(transport->sockets);
    free(transport);
}

void http_transport_drop_connections(struct http_transport *transport)
{
    for (size_t i = 0; i < transport->socket_count; i++)
        shutdown(transport->sockets[i], SHUT_RDWR);
}

static size_t on_header(const char *line, size_t size, size_t length, void *context)
{
    struct http_transfer *transfer = context;

    static const char date[] = "date:";

    if (transfer->callbacks.header)
        transfer->callbacks.header(transfer->context, line, length);
    if (length > strlen(date) && strncasecmp(line, date, strlen(date)) == 0) {
        free(transfer->date);
        transfer->date = xstrndup(line + strlen(date), length - strlen(date));
    }
    if (length > 0 && (line[0] == '\r' || line[0] == '\n'))
        transfer->has_news = true;
    return length;
}

static size_t on_body(const char *bytes, size_t size, size_t length, void *context)
{
    struct http_transfer *transfer = context;

    buffer_add_bytes(&transfer->received, bytes, length);
    transfer->has_news = true;
    return length;
}

struct http_transfer *http_transfer_start(struct http_transport *transport, CURL *easy,
                                          struct curl_slist *headers,
                                          const struct http_callbacks *callbacks, void *context)
{
    struct http_transfer *transfer = NEW(struct http_transfer);

    transfer->transport = transport;
    transfer->easy = easy;
    transfer->headers = headers;
    transfer->callbacks = *callbacks;
    transfer->context = context;
    DL_APPEND(transport->transfers, transfer);

    curl_easy_setopt(easy, CURLOPT_PRIVATE, transfer);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer->error);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_SOCKOPTFUNCTION, on_socket_opened);
    curl_easy_setopt(easy, CURLOPT_SOCKOPTDATA, transport);
    curl_easy_setopt(easy, CURLOPT_CLOSESOCKETFUNCTION, close_socket);
    curl_easy_setopt(easy, CURLOPT_CLOSESOCKETDATA, transport);
    curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPIDLE, KEEPALIVE_SECONDS);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPINTVL, KEEPALIVE_SECONDS);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    /* Without it, giving up on a transfer waits for its name lookup, and the loop with it. */
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
#endif

    curl_multi_add_handle(transport->multi, easy);
    return transfer;
}

int64_t http_transfer_date_ms(const struct http_transfer *transfer)
{
    time_t seconds = transfer->date ? curl_getdate(transfer->date, NULL) : 0;

    return seconds > 0 ? seconds * SECOND_MS : 0;
}

void http_transfer_cancel(struct http_transfer *transfer)
{
    if (!transfer)
        return;

    curl_multi_remove_handle(transfer->transport->multi, transfer->easy);
    if (transfer->callbacks.borrows_handle)
        curl_easy_setopt(transfer->easy, CURLOPT_ERRORBUFFER, NULL);
    else
        curl_easy_cleanup(transfer->easy);
    curl_slist_free_all(transfer->headers);
    DL_DELETE(transfer->transport->transfers, transfer);
    buffer_done(&transfer->received);
    free(transfer->date);
    free(transfer);
}

void header_add(struct curl_slist **headers, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    cleanup_free char *header = xvasprintf(format, arguments);
    va_end(arguments);

    *headers = must_exist(curl_slist_append(*headers, header));
}
