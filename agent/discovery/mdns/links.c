#include "agent/discovery/mdns/links.h"

#include <arpa/inet.h>
#include <errno.h>
#include <event2/event.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/discovery/mdns/records.h"
#include "common/base/table.h"
#include "common/net/address.h"
#include "common/net/failure.h"

#define GROUP_IPV4 "224.0.0.251"
#define GROUP_IPV6 "ff02::fb"
#define PORT 5353

/* Some responders take any other for a sign that the datagram has crossed a router. */
#define HOPS 255

#define RECEIVE_BUFFER_BYTES (1 << 20)
#define DATAGRAMS_PER_TURN 64

union socket_address {
    struct sockaddr any;
    struct sockaddr_in ipv4;
    struct sockaddr_in6 ipv6;
};

struct link {
    struct mdns_links *links;
    char *name;
    unsigned interface;
    union socket_address group;
    struct event *readable; /* owns the socket */
    bool is_wanted;
    bool is_spare; /* IPv6 beside IPv4, so its failures do not matter */
};

struct mdns_links {
    struct event_base *loop;
    mdns_heard *heard;
    void *context;
    struct table open; /* by interface and family */
};

static void link_free(void *value)
{
    struct link *link = value;
    int fd = event_get_fd(link->readable);

    event_free(link->readable);
    close(fd);
    free(link->name);
    free(link);
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
    const struct link *link = context;
    uint8_t datagram[MDNS_MAX_PACKET_BYTES + 1];

    for (int i = 0; i < DATAGRAMS_PER_TURN; i++) {
        union socket_address from = { .ipv6 = { 0 } };
        socklen_t size = sizeof from;
        ssize_t length = recvfrom(fd, datagram, sizeof datagram, 0, &from.any, &size);

        if (length < 0)
            return;

        /* An answer from any other port must be ignored (RFC 6762, 6). */
        in_port_t port = from.any.sa_family == AF_INET ? from.ipv4.sin_port : from.ipv6.sin6_port;
        if (port != htons(PORT))
            continue;

        cleanup_free char *sender = address_of_socket(&from.any);
        link->links->heard(link->links->context, datagram, (size_t)length, sender, link->interface);
    }
}

static bool set_number(int fd, int level, int option, int value)
{
    return setsockopt(fd, level, option, &value, sizeof value) == 0;
}

static bool join_ipv4(int fd, unsigned interface, struct sockaddr_in *group)
{
    *group = (struct sockaddr_in){ .sin_family = AF_INET, .sin_port = htons(PORT) };
    inet_pton(AF_INET, GROUP_IPV4, &group->sin_addr);

    struct ip_mreqn request = { .imr_multiaddr = group->sin_addr, .imr_ifindex = (int)interface };
    return set_number(fd, IPPROTO_IP, IP_MULTICAST_ALL, 0) &&
           set_number(fd, IPPROTO_IP, IP_MULTICAST_TTL, HOPS) &&
           bind(fd, (const struct sockaddr *)group, sizeof *group) == 0 &&
           setsockopt(fd, IPPROTO_IP, IP_MULTICAST_IF, &request, sizeof request) == 0 &&
           setsockopt(fd, IPPROTO_IP, IP_ADD_MEMBERSHIP, &request, sizeof request) == 0;
}

static bool join_ipv6(int fd, unsigned interface, struct sockaddr_in6 *group)
{
    *group = (struct sockaddr_in6){ AF_INET6, htons(PORT), .sin6_scope_id = interface };
    inet_pton(AF_INET6, GROUP_IPV6, &group->sin6_addr);

    struct ipv6_mreq request = { group->sin6_addr, interface };
    return set_number(fd, IPPROTO_IPV6, IPV6_MULTICAST_HOPS, HOPS) &&
           bind(fd, (const struct sockaddr *)group, sizeof *group) == 0 &&
           setsockopt(fd, IPPROTO_IPV6, IPV6_JOIN_GROUP, &request, sizeof request) == 0;
}

/* NULL on failure, with errno set. */
static struct link *link_open(struct mdns_links *links, unsigned interface, int family)
{
    union socket_address group;
    int fd = socket(family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return NULL;

    /* Daemons differ in which of the two they share the port by. */
    set_number(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    set_number(fd, SOL_SOCKET, SO_REUSEPORT, 1);
    set_number(fd, SOL_SOCKET, SO_RCVBUF, RECEIVE_BUFFER_BYTES);
    if (!(family == AF_INET ? join_ipv4(fd, interface, &group.ipv4)
                            : join_ipv6(fd, interface, &group.ipv6))) {
        int cause = errno;

        close(fd);
        errno = cause;
        return NULL;
    }

    struct link *link = NEW(struct link);
    link->links = links;
    link->interface = interface;
    link->group = group;
    link->readable =
        must_exist(event_new(links->loop, fd, EV_READ | EV_PERSIST, on_readable, link));
    event_add(link->readable, NULL);
    return link;
}

/* An address may have a label, such as eth0:1, which leads to the same index. */
static bool has_ipv4(const struct ifaddrs *addresses, const char *name)
{
    size_t length = strcspn(name, ":");

    for (const struct ifaddrs *at = addresses; at; at = at->ifa_next) {
        if (at->ifa_addr && at->ifa_addr->sa_family == AF_INET &&
            strcspn(at->ifa_name, ":") == length && strncmp(at->ifa_name, name, length) == 0)
            return true;
    }
    return false;
}

/* The host's end of each Pod's interface has a link-local IPv6 address and nothing else. */
static bool leads_to_devices(const struct ifaddrs *addresses, const struct ifaddrs *at)
{
    const unsigned wanted = IFF_UP | IFF_MULTICAST;

    if (!at->ifa_addr || (at->ifa_flags & wanted) != wanted)
        return false;
    if (at->ifa_addr->sa_family != AF_INET6)
        return at->ifa_addr->sa_family == AF_INET;
    return !IN6_IS_ADDR_LINKLOCAL(&((const struct sockaddr_in6 *)at->ifa_addr)->sin6_addr) ||
           has_ipv4(addresses, at->ifa_name);
}

static void want_link(struct mdns_links *links, const struct ifaddrs *at, bool is_spare,
                      struct error *err)
{
    unsigned interface = if_nametoindex(at->ifa_name);
    cleanup_free char *key = xasprintf("%u %d", interface, at->ifa_addr->sa_family);
    struct link *link = interface == 0 ? NULL : table_get(&links->open, key);

    if (!link && interface != 0)
        link = link_open(links, interface, at->ifa_addr->sa_family);
    if (!link) {
        cleanup_free char *cause = errno_describe(errno);

        if (!is_spare)
            error_set(err, "mDNS cannot listen on UDP port %d of %s: %s", PORT, at->ifa_name,
                      cause);
        return;
    }

    if (!link->name) {
        link->name = xstrdup(at->ifa_name);
        table_put(&links->open, key, link);
    }
    link->is_wanted = true;
    link->is_spare = is_spare;
}

int mdns_links_refresh(struct mdns_links *links, struct strlist *ret_names, struct error *err)
{
    struct ifaddrs *addresses = NULL;

    if (getifaddrs(&addresses) < 0) {
        cleanup_free char *cause = errno_describe(errno);

        return error_set(err, "list network interfaces: %s", cause);
    }
    for (const struct ifaddrs *at = addresses; at; at = at->ifa_next) {
        if (leads_to_devices(addresses, at))
            want_link(links, at,
                      at->ifa_addr->sa_family == AF_INET6 && has_ipv4(addresses, at->ifa_name),
                      err);
    }
    freeifaddrs(addresses);

    TABLE_FOREACH(entry, &links->open) {
        struct link *link = table_value(entry);

        if (link->is_wanted) {
            strlist_add_once(ret_names, link->name);
            link->is_wanted = false;
        } else {
            link_free(table_remove(&links->open, table_key(entry)));
        }
    }
    strlist_sort(ret_names);

    if (!err->message && ret_names->count == 0)
        error_set(err, "no interface with an IP address can send an mDNS query");
    return err->message ? -1 : 0;
}

int mdns_links_send(struct mdns_links *links, const uint8_t *datagram, size_t length,
                    struct error *err)
{
    int result = 0;

    TABLE_FOREACH(entry, &links->open) {
        const struct link *link = table_value(entry);

        if (sendto(event_get_fd(link->readable), datagram, length, 0, &link->group.any,
                   sizeof link->group) < 0 &&
            !link->is_spare)
            result =
                error_set(err, "no mDNS query can be sent on %s: %s", link->name, strerror(errno));
    }
    return result;
}

struct mdns_links *mdns_links_new(struct event_base *loop, mdns_heard *heard, void *context)
{
    struct mdns_links *links = NEW(struct mdns_links);

    *links = (struct mdns_links){ loop, heard, context };
    return links;
}

void mdns_links_free(struct mdns_links *links)
{
    if (!links)
        return;

    table_done(&links->open, link_free);
    free(links);
}
