#include "agent/discovery/opcua/url.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/net/dialer.h"

#define SCHEME "opc.tcp://"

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

char *opcua_url_fallback(const char *reached, const char *advertised)
{
    cleanup_opcua_url struct opcua_url ours = { 0 };
    cleanup_opcua_url struct opcua_url theirs = { 0 };

    if (!opcua_url_parse(reached, &ours) || !opcua_url_parse(advertised, &theirs) ||
        strlen(ours.path) > 1)
        return xstrdup(reached);

    bool both_have_slash = ours.path[0] == '/' && theirs.path[0] == '/';
    return xasprintf("%s%s", reached, theirs.path + (both_have_slash ? 1 : 0));
}
