#include "common/http/fetch.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "common/http/guard.h"

#define MAX_REPLY_BYTES ((size_t)1 << 20)

struct fetch {
    struct http_transfer *transfer;
    CURL *easy; /* the transfer's */
    struct fetch_server *server;
    void (*done)(void *context, int status, const struct buffer *body,
                 const struct net_failure *failure);
    void *context;
    int status;
    struct buffer body;
    struct guard guard;
    bool status_only;
    bool has_login;
};

void fetch_server_done(struct fetch_server *server)
{
    free(server->address);
    *server = (struct fetch_server){ 0 };
}

void fetch_cancel(struct fetch *fetch)
{
    if (!fetch)
        return;

    http_transfer_cancel(fetch->transfer);
    buffer_done(&fetch->body);
    free(fetch);
}

static void finish(struct fetch *fetch, const struct net_failure *failure)
{
    struct fetch ended = *fetch;

    fetch->body = (struct buffer){ 0 };
    fetch_cancel(fetch);
    ended.done(ended.context, ended.status, &ended.body, failure);
    buffer_done(&ended.body);
}

static void on_received(void *context, int status, const char *bytes, size_t length)
{
    struct fetch *fetch = context;
    const char *address = NULL;

    curl_easy_getinfo(fetch->easy, CURLINFO_PRIMARY_IP, &address);
    if (fetch->server && !text_is_empty(address))
        text_replace(&fetch->server->address, address);

    fetch->status = status;

    /* It may be only the challenge, which libcurl goes on to answer. */
    bool may_go_on = status < 200 || (status == HTTP_UNAUTHORIZED && fetch->has_login);
    if (fetch->status_only && !may_go_on) {
        finish(fetch, NULL);
        return;
    }

    buffer_add_bytes(&fetch->body, bytes, length);
    if (fetch->body.length > MAX_REPLY_BYTES)
        finish(fetch, &(struct net_failure){ "its reply passes the limit of 1 MiB" });
}

static void on_finished(void *context, const struct http_outcome *outcome)
{
    struct fetch *fetch = context;
    cleanup_free char *cause = NULL;
    struct net_failure failure = guard_failure(&fetch->guard, outcome, &cause);

    if (fetch->server) {
        fetch->server->date_ms = outcome->date_ms;
        fetch->server->is_untrusted = outcome->code == CURLE_PEER_FAILED_VERIFICATION;
    }

    fetch->transfer = NULL;
    finish(fetch, outcome->code == CURLE_OK ? NULL : &failure);
}

struct fetch *fetch_start(struct http_transport *transport, const struct fetch_request *request)
{
    static const struct http_callbacks callbacks = { on_received, on_finished };
    struct fetch *fetch = NEW(struct fetch);
    CURL *easy = must_exist(curl_easy_init());
    struct curl_slist *headers = NULL;

    guard_handle(&fetch->guard, easy, GUARDED_HTTP);
    curl_easy_setopt(easy, CURLOPT_URL, request->url);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)request->timeout_ms);

    if (request->body) {
        curl_easy_setopt(easy, CURLOPT_COPYPOSTFIELDS, request->body);
        header_add(&headers, "Content-Type: %s", request->content_type);
        header_add(&headers, "Expect:");
    }
    if (request->username) {
        /* Without CURLAUTH_ONLY the first request has an empty body, which is no valid call. */
        curl_easy_setopt(easy, CURLOPT_HTTPAUTH,
                         CURLAUTH_DIGEST |
                             (request->allows_basic ? CURLAUTH_BASIC : CURLAUTH_ONLY));
        curl_easy_setopt(easy, CURLOPT_USERNAME, request->username);
        curl_easy_setopt(easy, CURLOPT_PASSWORD, request->password);
    }
    if (request->status_only || request->skips_tls_verification) {
        curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, 0L);
        curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, 0L);
        curl_easy_setopt(easy, CURLOPT_CAINFO, NULL);
    }

    /* Small devices have few connections to spare. */
    curl_easy_setopt(easy, CURLOPT_FORBID_REUSE, 1L);

    /* With the bundle alone, libcurl parses the roots once and not for each connection. */
    curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);

    if (request->ret_server)
        fetch_server_done(request->ret_server);

    fetch->easy = easy;
    fetch->server = request->ret_server;
    fetch->status_only = request->status_only;
    fetch->has_login = request->username != NULL;
    fetch->done = request->done;
    fetch->context = request->context;
    fetch->transfer = http_transfer_start(transport, easy, headers, &callbacks, fetch);
    return fetch;
}
