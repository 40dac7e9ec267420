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
#include "common/net/failure.h"

#define GROUP "239.255.255.250"
#define PORT 3702
#define LARGEST_DATAGRAM 65536

/* All cameras answer at once. The kernel may grant less. */
#define RECEIVE_BUFFER_BYTES (2 << 20)
#define DATAGRAMS_PER_TURN 64

struct reply_socket {
    uint16_t port;
    struct event *readable; /* owns the socket */
    struct strlist own_addresses;
    struct multicast *users;
    struct reply_socket *prev, *next;
};

struct multicast {
    struct reply_socket *socket;
    struct multicast_listener listener;
    struct multicast *prev, *next;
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

static void read_datagram(const struct reply_socket *socket, struct in_addr from, const char *bytes,
                          size_t length)
{
    char address[INET_ADDRSTRLEN] = "";
    cleanup_error struct error err = { 0 };
    cleanup_xml struct xml *reply = xml_parse(bytes, length, &err);

    inet_ntop(AF_INET, &from, address, sizeof address);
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
        struct sockaddr_in from = { 0 };
        socklen_t size = sizeof from;
        ssize_t length =
            recvfrom(fd, datagram, LARGEST_DATAGRAM, 0, (struct sockaddr *)&from, &size);

        if (length < 0)
            return;
        read_datagram(socket, from.sin_addr, datagram, (size_t)length);
    }
}

static int error_from_errno(struct error *err, const char *what)
{
    cleanup_free char *cause = errno_describe(errno);

    return error_set(err, "%s: %s", what, cause);
}

static bool send_from(int fd, enum probe_type type, struct ip_mreqn interface)
{
    struct sockaddr_in group = { .sin_family = AF_INET, .sin_port = htons(PORT) };

    /* Its own id on each interface: a camera ignores one that it has seen, even by a dead end. */
    cleanup_free char *uuid = random_uuid();
    cleanup_free char *probe = soap_probe(type, uuid);

    inet_pton(AF_INET, GROUP, &group.sin_addr);
    return setsockopt(fd, IPPROTO_IP, IP_MULTICAST_IF, &interface, sizeof interface) == 0 &&
           sendto(fd, probe, strlen(probe), 0, (const struct sockaddr *)&group, sizeof group) >= 0;
}

/* From each address, since a camera answers only one in its own subnet. */
enum probe_outcome multicast_probe(struct multicast *multicast, enum probe_type type,
                                   struct strlist *interfaces, struct error *err)
{
    const unsigned wanted = IFF_UP | IFF_MULTICAST;
    struct reply_socket *socket = multicast->socket;
    int fd = event_get_fd(socket->readable);
    struct ifaddrs *addresses = NULL;
    size_t sent = 0;
    size_t failed = 0;

    if (getifaddrs(&addresses) < 0) {
        error_from_errno(err, "list network interfaces");
        return PROBE_NOT_SENT;
    }

    strlist_done(&socket->own_addresses);
    for (const struct ifaddrs *at = addresses; at; at = at->ifa_next) {
        if (!at->ifa_addr || at->ifa_addr->sa_family != AF_INET)
            continue;

        struct in_addr address = ((const struct sockaddr_in *)at->ifa_addr)->sin_addr;
        char text[INET_ADDRSTRLEN] = "";
        strlist_add(&socket->own_addresses, inet_ntop(AF_INET, &address, text, sizeof text));
        if ((at->ifa_flags & wanted) != wanted)
            continue;

        struct ip_mreqn interface = { .imr_address = address,
                                      .imr_ifindex = (int)if_nametoindex(at->ifa_name) };
        if (send_from(fd, type, interface)) {
            cleanup_free char *name = xasprintf("%s (%s)", at->ifa_name, text);

            strlist_add_once(interfaces, name);
            sent++;
        } else if (failed++ == 0) {
            error_set(err, "no multicast Probe can be sent from %s on %s: %s", text, at->ifa_name,
                      strerror(errno));
        }
    }
    freeifaddrs(addresses);

    if (failed > 0)
        return sent > 0 ? PROBE_SENT_IN_PART : PROBE_NOT_SENT;

    /* A route may lead there all the same. */
    if (sent > 0 || send_from(fd, type, (struct ip_mreqn){ 0 }))
        return PROBE_SENT;

    error_from_errno(err, "no interface with an IPv4 address can send a multicast Probe");
    return PROBE_NO_INTERFACE;
}

static struct reply_socket *reply_socket_open(struct event_base *loop, uint16_t port,
                                              struct error *err)
{
    struct sockaddr_in local = { .sin_family = AF_INET, .sin_port = htons(port) };
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0) {
        error_from_errno(err, "open a UDP socket");
        return NULL;
    }

    /* On port 3702 it would otherwise get the group's traffic, our own Probes included. */
    setsockopt(fd, IPPROTO_IP, IP_MULTICAST_ALL, &(int){ 0 }, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){ RECEIVE_BUFFER_BYTES }, sizeof(int));
    if (port != 0 && bind(fd, (const struct sockaddr *)&local, sizeof local) < 0) {
        error_set(err, "replyPort %u cannot be used: %s", port, strerror(errno));
        close(fd);
        return NULL;
    }

    struct reply_socket *opened = NEW(struct reply_socket);
    opened->port = port;
    opened->readable = must_exist(event_new(loop, fd, EV_READ | EV_PERSIST, on_readable, opened));
    event_add(opened->readable, NULL);
    DL_APPEND(open_sockets, opened);
    return opened;
}

static void reply_socket_close(struct reply_socket *socket)
{
    int fd = event_get_fd(socket->readable);

    DL_DELETE(open_sockets, socket);
    event_free(socket->readable);
    close(fd);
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
