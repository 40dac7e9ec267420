#include "agent/protocols/opcua/url.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/net/dialer.h"

#define SCHEME "opc.tcp://"
#define DEFAULT_PORT 4840

bool opcua_url_parse(const char *text, struct opcua_url *ret)
{
    if (!text_starts_with(text, SCHEME))
        return false;

    const char *start = text + strlen(SCHEME);
    cleanup_free char *authority = xstrndup(start, strcspn(start, "/"));
    cleanup_error struct error no_port = { 0 };

    ret->path = xstrdup(start + strlen(authority));
    if (authority[0] == '[' && authority[strlen(authority) - 1] == ']')
        ret->host = xstrndup(authority + 1, strlen(authority) - 2);
    else if (!strchr(authority, ':'))
        ret->host = xstrdup(authority);
    else
        address_split(authority, &ret->host, &ret->port, &no_port);
    return !text_is_empty(ret->host);
}

void opcua_url_done(struct opcua_url *url)
{
    free(url->host);
    free(url->path);
}

uint16_t opcua_url_port(const struct opcua_url *url)
{
    return url->port ? url->port : DEFAULT_PORT;
}

char *opcua_url_format(const char *host, uint16_t port, const char *path)
{
    cleanup_free char *shown = strchr(host, ':') ? xasprintf("[%s]", host) : xstrdup(host);

    if (port == 0)
        return xasprintf(SCHEME "%s%s", shown, path);
    return xasprintf(SCHEME "%s:%u%s", shown, port, path);
}

bool opcua_host_is_local(const char *host)
{
    cleanup_free char *first_label = xstrndup(host, strcspn(host, "."));
    struct in_addr ipv4;
    struct in6_addr ipv6;

    if (inet_pton(AF_INET, host, &ipv4) == 1)
        return ipv4.s_addr == INADDR_ANY ||
               ntohl(ipv4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    if (inet_pton(AF_INET6, host, &ipv6) == 1)
        return IN6_IS_ADDR_UNSPECIFIED(&ipv6) || IN6_IS_ADDR_LOOPBACK(&ipv6);
    return strcasecmp(first_label, "localhost") == 0;
}

char *opcua_url_as_reached(const char *reached, const char *advertised)
{
    cleanup_opcua_url struct opcua_url ours = { 0 };
    cleanup_opcua_url struct opcua_url theirs = { 0 };

    if (!advertised || !opcua_url_parse(reached, &ours) || !opcua_url_parse(advertised, &theirs) ||
        strlen(ours.path) > 1)
        return xstrdup(reached);

    bool both_have_slash = ours.path[0] == '/' && theirs.path[0] == '/';
    return xasprintf("%s%s", reached, theirs.path + (both_have_slash ? 1 : 0));
}
