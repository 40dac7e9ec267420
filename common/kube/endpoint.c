#include "common/kube/endpoint.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/http/transport.h"

#define CONNECT_TIMEOUT_MS 10000L

/* The caller owns the result. */
static char *url_part(CURLU *url, CURLUPart part)
{
    char *text = NULL;

    curl_url_get(url, part, &text, part == CURLUPART_PORT ? CURLU_DEFAULT_PORT : 0);
    char *copy = xstrdup(text_or(text, ""));
    curl_free(text);
    return copy;
}

static void url_free(CURLU **url)
{
    curl_url_cleanup(*url);
}

static bool is_loopback(const char *host)
{
    struct in_addr address = { 0 };

    if (inet_pton(AF_INET, host, &address) == 1)
        return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return text_equal(host, "localhost") || text_equal(host, "[::1]");
}

/* Chooses as kubectl does: unlike libcurl it ignores ALL_PROXY and never proxies loopback. */
static const char *proxy_from_environment(const char *host, bool uses_tls)
{
    const char *upper = getenv(uses_tls ? "HTTPS_PROXY" : "HTTP_PROXY");
    const char *lower = getenv(uses_tls ? "https_proxy" : "http_proxy");

    return is_loopback(host) ? "" : text_or(upper, text_or(lower, ""));
}

static int check_proxy_url(const char *url, struct error *err)
{
    if (!url || text_starts_with(url, "http://") || text_starts_with(url, "https://") ||
        text_starts_with(url, "socks5://"))
        return 0;

    /* The URL may hold a password, so it is not quoted. */
    return error_set(err, "proxy-url must start with http://, https:// or socks5://");
}

int endpoint_init(struct endpoint *endpoint, const struct kube_config *config, struct error *err)
{
    CLEANUP(url_free) CURLU *url = must_exist(curl_url());
    bool is_url = curl_url_set(url, CURLUPART_URL, config->server, 0) == CURLUE_OK;
    cleanup_free char *scheme = url_part(url, CURLUPART_SCHEME);
    cleanup_free char *host = url_part(url, CURLUPART_HOST);
    cleanup_free char *port = url_part(url, CURLUPART_PORT);

    endpoint->config = config;
    endpoint->uses_tls = text_equal(scheme, "https");
    if (!is_url || (!endpoint->uses_tls && !text_equal(scheme, "http")))
        return error_set(err, "server \"%s\" is not an http or https URL", config->server);
    if (check_proxy_url(config->proxy_url, err) < 0)
        return -1;

    const char *proxy =
        text_or(config->proxy_url, proxy_from_environment(host, endpoint->uses_tls));
    /* With kubectl the SOCKS proxy resolves the name, which libcurl spells socks5h. */
    if (text_starts_with(proxy, "socks5://"))
        endpoint->proxy = xasprintf("socks5h%s", proxy + strlen("socks5"));
    else
        endpoint->proxy = xstrdup(proxy);

    /* libcurl verifies the name in the URL, so the real address has to go elsewhere. */
    if (config->tls_server_name) {
        if (curl_url_set(url, CURLUPART_HOST, config->tls_server_name, 0) != CURLUE_OK)
            return error_set(err, "tls-server-name \"%s\" is not a host", config->tls_server_name);
        header_add(&endpoint->connect_to, "::%s:%s", host, port);
        endpoint->host_header = xasprintf("Host: %s:%s", host, port);
    }

    endpoint->base_url = url_part(url, CURLUPART_URL);
    size_t length = strlen(endpoint->base_url);
    if (length > 0 && endpoint->base_url[length - 1] == '/')
        endpoint->base_url[length - 1] = '\0';
    return 0;
}

void endpoint_done(struct endpoint *endpoint)
{
    free(endpoint->base_url);
    free(endpoint->proxy);
    free(endpoint->host_header);
    curl_slist_free_all(endpoint->connect_to);
}

/* Blobs, not paths: libcurl would go on using a rotated file's old content. */
static void set_pem(CURL *easy, CURLoption option, char *pem)
{
    struct curl_blob blob = { .len = strlen(pem), .flags = CURL_BLOB_COPY };

    blob.data = pem;
    curl_easy_setopt(easy, option, &blob);
}

static void set_up_tls(CURL *easy, const struct kube_config *config,
                       const struct identity *identity)
{
    curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);

    if (identity->ca || config->skip_verify) {
        /* Otherwise the system's roots are trusted beside the cluster's CA. */
        curl_easy_setopt(easy, CURLOPT_CAINFO, NULL);
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    }
    if (identity->ca)
        set_pem(easy, CURLOPT_CAINFO_BLOB, identity->ca);
    if (config->skip_verify) {
        curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, 0L);
        curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, 0L);
    }
    if (identity->certificate) {
        set_pem(easy, CURLOPT_SSLCERT_BLOB, identity->certificate);
        set_pem(easy, CURLOPT_SSLKEY_BLOB, identity->key);
    }
}

CURL *endpoint_open(const struct endpoint *endpoint, const struct identity *identity,
                    const char *path, struct curl_slist **headers)
{
    const struct kube_config *config = endpoint->config;
    cleanup_free char *url = xasprintf("%s%s", endpoint->base_url, path);
    CURL *easy = must_exist(curl_easy_init());

    curl_easy_setopt(easy, CURLOPT_URL, url);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, CONNECT_TIMEOUT_MS);
    curl_easy_setopt(easy, CURLOPT_PROXY, endpoint->proxy);
    if (config->proxy_url)
        curl_easy_setopt(easy, CURLOPT_NOPROXY, "");
    if (endpoint->connect_to) {
        curl_easy_setopt(easy, CURLOPT_CONNECT_TO, endpoint->connect_to);
        header_add(headers, "%s", endpoint->host_header);
    }
    for (size_t i = 0; i < config->impersonation_headers.count; i++)
        header_add(headers, "%s", config->impersonation_headers.items[i]);

    /* As in kubectl, credentials never travel in the clear. */
    if (!endpoint->uses_tls)
        return easy;

    /* Wait to share one HTTP/2 connection, rather than open one per request. */
    curl_easy_setopt(easy, CURLOPT_PIPEWAIT, 1L);
    set_up_tls(easy, config, identity);
    if (identity->token)
        header_add(headers, "Authorization: Bearer %s", identity->token);
    else if (config->basic_auth)
        curl_easy_setopt(easy, CURLOPT_USERPWD, config->basic_auth);
    return easy;
}
