#include "common/net/address.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <string.h>

#include "common/base/memory.h"

char *address_format(const struct in6_addr *address)
{
    char text[INET6_ADDRSTRLEN] = "";

    if (IN6_IS_ADDR_V4MAPPED(address))
        inet_ntop(AF_INET, &address->s6_addr32[3], text, sizeof text);
    else
        inet_ntop(AF_INET6, address, text, sizeof text);
    return xstrdup(text);
}

char *address_of_socket(const struct sockaddr *address)
{
    socklen_t size =
        address->sa_family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6);
    char text[NI_MAXHOST] = "";

    if (address->sa_family != AF_INET && address->sa_family != AF_INET6)
        return NULL;
    if (getnameinfo(address, size, text, sizeof text, NULL, 0, NI_NUMERICHOST) != 0)
        return NULL;
    return xstrdup(text);
}

char *address_of_peer(int fd)
{
    struct sockaddr_storage address = { 0 };
    socklen_t size = sizeof address;

    if (getpeername(fd, (struct sockaddr *)&address, &size) < 0)
        return NULL;
    return address_of_socket((const struct sockaddr *)&address);
}

char *address_in_url(const char *host)
{
    return strchr(host, ':') ? xasprintf("[%s]", host) : xstrdup(host);
}

char *address_join(const char *host, uint16_t port)
{
    cleanup_free char *in_url = address_in_url(host);

    return xasprintf("%s:%u", in_url, port);
}
