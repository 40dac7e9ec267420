#include "common/http/guard.h"

#include <errno.h>

#include "common/net/metadata.h"

/* Here the address is final, however the URL spelt it and whatever DNS said. */
static curl_socket_t open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *address)
{
    struct guard *guard = context;

    guard->has_address = true;
    if (address_is_cloud_metadata(&address->addr)) {
        guard->met_metadata_address = true;
        return CURL_SOCKET_BAD;
    }

    int fd = socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
    if (fd < 0 && errno != EAFNOSUPPORT)
        guard->socket_errno = errno;
    return fd;
}

void guard_handle(struct guard *guard, CURL *easy, enum guarded_protocols protocols)
{
    bool is_rtsp = protocols == GUARDED_RTSP;

#if CURL_AT_LEAST_VERSION(7, 85, 0)
    curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, is_rtsp ? "rtsp" : "http,https");
#else
    curl_easy_setopt(easy, CURLOPT_PROTOCOLS,
                     (long)(is_rtsp ? CURLPROTO_RTSP : CURLPROTO_HTTP | CURLPROTO_HTTPS));
#endif
    curl_easy_setopt(easy, CURLOPT_PROXY, "");
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETDATA, guard);
}

struct net_failure guard_failure(const struct guard *guard, const struct http_outcome *outcome,
                                 char **ret_cause)
{
    CURLcode code = outcome->code;
    bool is_ours = true;

    if (guard->met_metadata_address) {
        *ret_cause = xstrdup("it is a cloud metadata address, which is never contacted");
        is_ours = false;
    } else if (code == CURLE_OPERATION_TIMEDOUT && !guard->has_address) {
        *ret_cause = xstrdup("its name does not resolve: no name server answers");
    } else if (guard->socket_errno != 0) {
        *ret_cause = errno_describe(guard->socket_errno);
    } else if (code == CURLE_COULDNT_CONNECT && outcome->os_errno != 0) {
        *ret_cause = errno_describe(outcome->os_errno);
        is_ours = errno_is_ours(outcome->os_errno);
    } else {
        /* Not libcurl's detailed message, which quotes times and so is never the same twice. It
         * does not tell a name that does not exist from a name server that is away. */
        *ret_cause = xstrdup(curl_easy_strerror(code));
        is_ours = code == CURLE_OUT_OF_MEMORY || code == CURLE_COULDNT_RESOLVE_HOST ||
                  code == CURLE_SSL_CACERT_BADFILE;
    }
    return (struct net_failure){ *ret_cause, is_ours };
}
