#include "agent/discovery/onvif/multicast.h"

#include <arpa/inet.h>
#include <errno.h>
#include <event2/event.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utlist.h>

#include "common/base/digest.h"
#include "common/net/address.h"
#include "common/net/failure.h"

#define GROUP "239.255.255.250"
#define GROUP_IPV6 "ff02::c"
#define PORT 3702
#define LARGEST_DATAGRAM 65536

/* All cameras answer at once. The kernel may grant less. */
#define RECEIVE_BUFFER_BYTES (2 << 20)
#define DATAGRAMS_PER_TURN 64

struct reply_socket {
    uint16_t port;
    struct event *ipv4; /* each owns its socket */
    struct event *ipv6; /* NULL until it is needed */
    struct strlist own_addresses;
    struct multicast *users;
    struct reply_socket *prev, *next;
};

struct multicast {
    struct reply_socket *socket;
    struct multicast_listener listener;
    struct multicast *prev, *next;
};

/* Of one Probe, on all interfaces. */
struct sendings {
    size_t sent;
    size_t failed;
    struct strlist *interfaces;
    struct error *err;
};

struct delivery {
    const struct reply_socket *socket;
    struct sender sender;
};

/* Of the whole process, as ports are: Configurations behind one firewall name the same one. */
static struct reply_socket *open_sockets;

static void deliver_unusable(const struct delivery *delivery, const char *cause)
{
    for (const struct multicast *user = delivery->socket->users; user; user = user->next)
        user->listener.unusable(user->listener.context, &delivery->sender, cause);
}

static void deliver_match(void *context, const struct probe_match *match)
{
    const struct delivery *delivery = context;

    if (!match->uuid) {
        deliver_unusable(delivery, "its answer has no endpoint address to identify it");
        return;
    }
    for (const struct multicast *user = delivery->socket->users; user; user = user->next)
        user->listener.matched(user->listener.context, &delivery->sender, match);
}

static void read_datagram(const struct reply_socket *socket, const struct sockaddr *from,
                          const char *bytes, size_t length)
{
    cleanup_free char *address = address_of_socket(from);
    cleanup_error struct error err = { 0 };
    cleanup_xml struct xml *reply = xml_parse(bytes, length, &err);
    struct delivery delivery = {
        .socket = socket,
        .sender = { address, strlist_contains(&socket->own_addresses, address) },
    };

    if (!reply)
        deliver_unusable(&delivery, err.message);
    else if (soap_read_probe_matches(reply, deliver_match, &delivery) == 0)
        deliver_unusable(&delivery, CAUSE_NO_MATCH);
}

static void on_readable(evutil_socket_t fd, short what, void *socket)
{
    cleanup_free char *datagram = xrealloc(NULL, LARGEST_DATAGRAM);

    for (int i = 0; i < DATAGRAMS_PER_TURN; i++) {
        struct sockaddr_storage from = { 0 };
        socklen_t size = sizeof from;
        ssize_t length =
            recvfrom(fd, datagram, LARGEST_DATAGRAM, 0, (struct sockaddr *)&from, &size);

        if (length < 0)
            return;
        read_datagram(socket, (struct sockaddr *)&from, datagram, (size_t)length);
    }
}

static int error_from_errno(struct error *err, const char *what)
{
    cleanup_free char *cause = errno_describe(errno);

    return error_set(err, "%s: %s", what, cause);
}

static bool bind_port(int fd, int family, uint16_t port)
{
    struct sockaddr_in ipv4 = { .sin_family = AF_INET, .sin_port = htons(port) };
    struct sockaddr_in6 ipv6 = { .sin6_family = AF_INET6, .sin6_port = htons(port) };

    /* On port 3702 it would otherwise get the group's traffic, our own Probes included. */
    if (family == AF_INET) {
        setsockopt(fd, IPPROTO_IP, IP_MULTICAST_ALL, &(int){ 0 }, sizeof(int));
        return port == 0 || bind(fd, (const struct sockaddr *)&ipv4, sizeof ipv4) == 0;
    }
    setsockopt(fd, IPPROTO_IPV6, IPV6_MULTICAST_ALL, &(int){ 0 }, sizeof(int));
    setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){ 1 }, sizeof(int));
    return port == 0 || bind(fd, (const struct sockaddr *)&ipv6, sizeof ipv6) == 0;
}

/* NULL on failure. */
static struct event *listen_in(struct event_base *loop, int family, struct reply_socket *owner,
                               struct error *err)
{
    int fd = socket(family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0) {
        error_from_errno(err, "open a UDP socket");
        return NULL;
    }

    setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){ RECEIVE_BUFFER_BYTES }, sizeof(int));
    if (!bind_port(fd, family, owner->port)) {
        error_set(err, "replyPort %u cannot be used: %s", owner->port, strerror(errno));
        close(fd);
        return NULL;
    }

    struct event *readable =
        must_exist(event_new(loop, fd, EV_READ | EV_PERSIST, on_readable, owner));
    event_add(readable, NULL);
    return readable;
}

/* Each has its own id: a camera ignores one that it has seen, even by a dead end. */
static bool send_probe(int fd, enum probe_type type, struct msghdr message)
{
    cleanup_free char *uuid = random_uuid();
    cleanup_free char *probe = soap_probe(type, uuid);

    message.msg_iov = &(struct iovec){ probe, strlen(probe) };
    message.msg_iovlen = 1;
    return sendmsg(fd, &message, 0) >= 0;
}

static bool send_ipv4(const struct reply_socket *socket, enum probe_type type, struct in_addr to)
{
    struct sockaddr_in address = { .sin_family = AF_INET, .sin_port = htons(PORT), .sin_addr = to };

    return send_probe(event_get_fd(socket->ipv4), type,
                      (struct msghdr){ &address, sizeof address });
}

/* Zeroes in `from` leave the choice to the kernel. */
static bool send_ipv6(struct reply_socket *socket, enum probe_type type, struct in6_addr to,
                      struct in6_pktinfo from)
{
    struct sockaddr_in6 address = { AF_INET6, htons(PORT), 0, to, from.ipi6_ifindex };
    cleanup_error struct error err = { 0 };
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof from)];
    } control = { .bytes = { 0 } };

    if (!socket->ipv6)
        socket->ipv6 = listen_in(event_get_base(socket->ipv4), AF_INET6, socket, &err);
    if (!socket->ipv6)
        return false;

    control.header.cmsg_len = CMSG_LEN(sizeof from);
    control.header.cmsg_level = IPPROTO_IPV6;
    control.header.cmsg_type = IPV6_PKTINFO;
    memcpy(CMSG_DATA(&control.header), &from, sizeof from);
    return send_probe(event_get_fd(socket->ipv6), type,
                      (struct msghdr){ &address, sizeof address, .msg_control = &control,
                                       .msg_controllen = sizeof control });
}

static bool send_to_ipv4_group(const struct reply_socket *socket, enum probe_type type,
                               struct ip_mreqn interface)
{
    struct in_addr group;

    inet_pton(AF_INET, GROUP, &group);
    return setsockopt(event_get_fd(socket->ipv4), IPPROTO_IP, IP_MULTICAST_IF, &interface,
                      sizeof interface) == 0 &&
           send_ipv4(socket, type, group);
}

static bool send_to_group(struct reply_socket *socket, enum probe_type type,
                          const struct ifaddrs *from)
{
    unsigned interface = if_nametoindex(from->ifa_name);
    struct in6_addr group;

    if (from->ifa_addr->sa_family == AF_INET) {
        struct in_addr address = ((const struct sockaddr_in *)from->ifa_addr)->sin_addr;

        return send_to_ipv4_group(
            socket, type,
            (struct ip_mreqn){ .imr_address = address, .imr_ifindex = (int)interface });
    }

    struct in6_addr address = ((const struct sockaddr_in6 *)from->ifa_addr)->sin6_addr;
    inet_pton(AF_INET6, GROUP_IPV6, &group);
    return send_ipv6(socket, type, group, (struct in6_pktinfo){ address, interface });
}

/* Not from a link-local IPv6 address: each Pod's interface has one, and no broker could use the
 * answers. */
static bool is_source(const struct ifaddrs *at, int family)
{
    const unsigned wanted = IFF_UP | IFF_MULTICAST;

    if (!at->ifa_addr || at->ifa_addr->sa_family != family || (at->ifa_flags & wanted) != wanted)
        return false;
    return family == AF_INET ||
           !IN6_IS_ADDR_LINKLOCAL(&((const struct sockaddr_in6 *)at->ifa_addr)->sin6_addr);
}

/* From each address, since a camera answers only one in its own subnet. */
static void send_from_each(struct reply_socket *socket, enum probe_type type,
                           const struct ifaddrs *addresses, int family, struct sendings *sendings)
{
    for (const struct ifaddrs *at = addresses; at; at = at->ifa_next) {
        if (!is_source(at, family))
            continue;

        cleanup_free char *text = address_of_socket(at->ifa_addr);
        if (send_to_group(socket, type, at)) {
            cleanup_free char *name = xasprintf("%s (%s)", at->ifa_name, text);

            strlist_add_once(sendings->interfaces, name);
            sendings->sent++;
            continue;
        }

        /* IPv6 is often set up by halves where nobody uses it. */
        bool matters = family == AF_INET || sendings->sent == 0;
        if (matters && sendings->failed++ == 0)
            error_set(sendings->err, "no multicast Probe can be sent from %s on %s: %s", text,
                      at->ifa_name, strerror(errno));
    }
}

enum probe_outcome multicast_probe(struct multicast *multicast, enum probe_type type,
                                   struct strlist *interfaces, struct error *err)
{
    struct reply_socket *socket = multicast->socket;
    struct sendings sendings = { .interfaces = interfaces, .err = err };
    struct ifaddrs *addresses = NULL;

    if (getifaddrs(&addresses) < 0) {
        error_from_errno(err, "list network interfaces");
        return PROBE_NOT_SENT;
    }

    strlist_done(&socket->own_addresses);
    for (const struct ifaddrs *at = addresses; at; at = at->ifa_next) {
        cleanup_free char *text = at->ifa_addr ? address_of_socket(at->ifa_addr) : NULL;

        if (text)
            strlist_add(&socket->own_addresses, text);
    }
    send_from_each(socket, type, addresses, AF_INET, &sendings);
    send_from_each(socket, type, addresses, AF_INET6, &sendings);
    freeifaddrs(addresses);

    if (sendings.failed > 0)
        return sendings.sent > 0 ? PROBE_SENT_IN_PART : PROBE_NOT_SENT;

    /* A route may lead there all the same. */
    if (sendings.sent > 0 || send_to_ipv4_group(socket, type, (struct ip_mreqn){ 0 }))
        return PROBE_SENT;

    error_from_errno(err, "no interface with an IP address can send a multicast Probe");
    return PROBE_NO_INTERFACE;
}

int multicast_probe_one(struct multicast *multicast, enum probe_type type,
                        const struct in6_addr *address, struct error *err)
{
    struct reply_socket *socket = multicast->socket;
    bool was_sent = IN6_IS_ADDR_V4MAPPED(address)
                        ? send_ipv4(socket, type, (struct in_addr){ address->s6_addr32[3] })
                        : send_ipv6(socket, type, *address, (struct in6_pktinfo){ 0 });

    if (was_sent)
        return 0;

    cleanup_free char *cause = errno_describe(errno);
    cleanup_free char *text = address_format(address);
    return error_set(err, "no Probe can be sent to %s: %s", text, cause);
}

static struct reply_socket *reply_socket_open(struct event_base *loop, uint16_t port,
                                              struct error *err)
{
    cleanup_free struct reply_socket *opened = NEW(struct reply_socket);

    opened->port = port;
    opened->ipv4 = listen_in(loop, AF_INET, opened, err);
    if (!opened->ipv4)
        return NULL;

    DL_APPEND(open_sockets, opened);
    return STEAL(opened);
}

static void stop_listening(struct event *readable)
{
    if (!readable)
        return;

    int fd = event_get_fd(readable);
    event_free(readable);
    close(fd);
}

static void reply_socket_close(struct reply_socket *socket)
{
    DL_DELETE(open_sockets, socket);
    stop_listening(socket->ipv4);
    stop_listening(socket->ipv6);
    strlist_done(&socket->own_addresses);
    free(socket);
}

struct multicast *multicast_new(struct event_base *loop, uint16_t reply_port,
                                const struct multicast_listener *listener, struct error *err)
{
    struct reply_socket *socket = NULL;

    if (reply_port != 0)
        DL_SEARCH_SCALAR(open_sockets, socket, port, reply_port);
    if (!socket)
        socket = reply_socket_open(loop, reply_port, err);
    if (!socket)
        return NULL;

    struct multicast *multicast = NEW(struct multicast);
    multicast->socket = socket;
    multicast->listener = *listener;
    DL_APPEND(socket->users, multicast);
    return multicast;
}

void multicast_free(struct multicast *multicast)
{
    if (!multicast)
        return;

    DL_DELETE(multicast->socket->users, multicast);
    if (!multicast->socket->users)
        reply_socket_close(multicast->socket);
    free(multicast);
}
