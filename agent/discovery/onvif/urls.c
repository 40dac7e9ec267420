#include "agent/discovery/onvif/urls.h"

#include <curl/curl.h>
#include <string.h>
#include <strings.h>

#include "agent/discovery/spelling.h"
#include "common/base/text.h"
#include "common/net/address.h"

/* One part of the URL, after its host is replaced if new_host is set. NULL if it is no URL. */
static char *part_of(const char *url, CURLUPart wanted, const char *new_host)
{
    CURLU *parsed = must_exist(curl_url());
    char *part = NULL;

    if (curl_url_set(parsed, CURLUPART_URL, url, CURLU_GUESS_SCHEME) == CURLUE_OK &&
        (!new_host || curl_url_set(parsed, CURLUPART_HOST, new_host, 0) == CURLUE_OK))
        curl_url_get(parsed, wanted, &part, 0);

    char *copy = xstrdup_or_null(part);
    curl_free(part);
    curl_url_cleanup(parsed);
    return copy;
}

bool url_is_loopback(const char *url)
{
    cleanup_free char *host = part_of(url, CURLUPART_HOST, NULL);

    return host && (strcasecmp(host, "localhost") == 0 || ip_is_in(host, "127.0.0.0/8") ||
                    ip_equal(host, "0.0.0.0") || ip_equal(host, "::1") || ip_equal(host, "::"));
}

bool url_has_address(const char *url, const char *address)
{
    cleanup_free char *host = part_of(url, CURLUPART_HOST, NULL);

    return ip_equal(host, address);
}

bool url_is_ipv6(const char *url)
{
    cleanup_free char *host = part_of(url, CURLUPART_HOST, NULL);

    return host && host[0] == '[';
}

char *url_at_sender(const struct strlist *urls, const char *sender)
{
    cleanup_free char *host = address_in_url(sender);

    /* Its zone would mean nothing on another node, or in a Pod. */
    if (strchr(sender, '%'))
        return NULL;

    for (size_t i = 0; i < urls->count; i++) {
        if (url_has_address(urls->items[i], sender))
            return NULL;
    }
    for (size_t i = 0; i < urls->count; i++) {
        cleanup_free char *url = part_of(urls->items[i], CURLUPART_URL, host);

        if (url && (text_starts_with(url, "http://") || text_starts_with(url, "https://")))
            return STEAL(url);
    }
    return xasprintf("http://%s/onvif/device_service", host);
}
