#include "common/http/fetch.h"

#include <errno.h>
#include <stdlib.h>

#include "common/base/text.h"
#include "common/net/metadata.h"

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
    bool has_address;
    int socket_errno;
    bool met_metadata_address;
    bool status_only;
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
    if (fetch->status_only) {
        if (status >= 200)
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
    cleanup_free char *socket_problem = NULL;

    /* Not libcurl's detailed message, which quotes times and so is never the same twice. It does
     * not tell a name that does not exist from a name server that is away. */
    struct net_failure failure = {
        .cause = curl_easy_strerror(outcome->code),
        .is_ours = outcome->code == CURLE_OUT_OF_MEMORY ||
                   outcome->code == CURLE_COULDNT_RESOLVE_HOST ||
                   outcome->code == CURLE_SSL_CACERT_BADFILE,
    };

    if (fetch->met_metadata_address) {
        failure.cause = "it is a cloud metadata address, which is never contacted";
    } else if (outcome->code == CURLE_OPERATION_TIMEDOUT && !fetch->has_address) {
        failure = (struct net_failure){ "its name does not resolve: no name server answers", true };
    } else if (fetch->socket_errno != 0) {
        socket_problem = errno_describe(fetch->socket_errno);
        failure = (struct net_failure){ socket_problem, true };
    } else if (outcome->code == CURLE_COULDNT_CONNECT && outcome->os_errno != 0) {
        socket_problem = errno_describe(outcome->os_errno);
        failure = (struct net_failure){ socket_problem, errno_is_ours(outcome->os_errno) };
    }

    if (fetch->server) {
        fetch->server->date_ms = outcome->date_ms;
        fetch->server->is_untrusted = outcome->code == CURLE_PEER_FAILED_VERIFICATION;
    }

    fetch->transfer = NULL;
    finish(fetch, outcome->code == CURLE_OK ? NULL : &failure);
}

/* Here the address is final, however the URL spelt it and whatever DNS said. */
static curl_socket_t open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *address)
{
    struct fetch *fetch = context;

    fetch->has_address = true;
    if (address_is_cloud_metadata(&address->addr)) {
        fetch->met_metadata_address = true;
        return CURL_SOCKET_BAD;
    }

    int fd = socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
    if (fd < 0 && errno != EAFNOSUPPORT)
        fetch->socket_errno = errno;
    return fd;
}

static void allow_only_http(CURL *easy)
{
#if CURL_AT_LEAST_VERSION(7, 85, 0)
    curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
#else
    curl_easy_setopt(easy, CURLOPT_PROTOCOLS, (long)(CURLPROTO_HTTP | CURLPROTO_HTTPS));
#endif
}

struct fetch *fetch_start(struct http_transport *transport, const struct fetch_request *request)
{
    static const struct http_callbacks callbacks = { on_received, on_finished };
    struct fetch *fetch = NEW(struct fetch);
    CURL *easy = must_exist(curl_easy_init());
    struct curl_slist *headers = NULL;

    allow_only_http(easy);
    curl_easy_setopt(easy, CURLOPT_URL, request->url);
    curl_easy_setopt(easy, CURLOPT_PROXY, "");
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETDATA, fetch);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)request->timeout_ms);

    if (request->body) {
        curl_easy_setopt(easy, CURLOPT_COPYPOSTFIELDS, request->body);
        header_add(&headers, "Content-Type: %s", request->content_type);
        header_add(&headers, "Expect:");
    }
    if (request->username) {
        /* Without CURLAUTH_ONLY the first request has an empty body, which is no valid call. */
        curl_easy_setopt(easy, CURLOPT_HTTPAUTH, CURLAUTH_DIGEST | CURLAUTH_ONLY);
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
    fetch->done = request->done;
    fetch->context = request->context;
    fetch->transfer = http_transfer_start(transport, easy, headers, &callbacks, fetch);
    return fetch;
}
