#include "agent/discovery/onvif/multicast.h"

#include <arpa/inet.h>
#include <errno.h>
#include <event2/event.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/digest.h"
#include "common/base/log.h"

#define GROUP "239.255.255.250"
#define PORT 3702
#define LARGEST_DATAGRAM 65536

/* All cameras answer at once. The kernel may grant less. */
#define RECEIVE_BUFFER_BYTES (2 << 20)
#define DATAGRAMS_PER_TURN 64

struct multicast {
    struct event *readable; /* owns the socket */
    void (*found)(void *context, const struct probe_match *match);
    void *context;
};

static void on_readable(evutil_socket_t fd, short what, void *context)
{
    const struct multicast *multicast = context;
    cleanup_free char *datagram = xrealloc(NULL, LARGEST_DATAGRAM);

    for (int i = 0; i < DATAGRAMS_PER_TURN; i++) {
        ssize_t length = recv(fd, datagram, LARGEST_DATAGRAM, 0);
        if (length < 0)
            return;

        cleanup_error struct error err = { 0 };
        cleanup_xml struct xml *reply = xml_parse(datagram, (size_t)length, &err);
        if (reply)
            soap_read_probe_matches(reply, multicast->found, multicast->context);
        else
            log_debug("ignoring an answer to an ONVIF Probe", "error", err.message);
    }
}

static bool send_from(int fd, struct ip_mreqn interface)
{
    struct sockaddr_in group = { .sin_family = AF_INET, .sin_port = htons(PORT) };

    /* Its own id on each interface: a camera ignores one that it has seen, even by a dead end. */
    cleanup_free char *uuid = random_uuid();
    cleanup_free char *probe = soap_probe(uuid);

    inet_pton(AF_INET, GROUP, &group.sin_addr);
    return setsockopt(fd, IPPROTO_IP, IP_MULTICAST_IF, &interface, sizeof interface) == 0 &&
           sendto(fd, probe, strlen(probe), 0, (const struct sockaddr *)&group, sizeof group) >= 0;
}

/* From each address, since a camera answers only one in its own subnet. */
static int send_everywhere(int fd, struct error *err)
{
    const unsigned wanted = IFF_UP | IFF_MULTICAST;
    struct ifaddrs *addresses = NULL;
    bool was_sent = false;

    if (getifaddrs(&addresses) < 0)
        return error_set(err, "list network interfaces: %s", strerror(errno));

    for (const struct ifaddrs *at = addresses; at; at = at->ifa_next) {
        if (!at->ifa_addr || at->ifa_addr->sa_family != AF_INET ||
            (at->ifa_flags & wanted) != wanted)
            continue;

        was_sent |=
            send_from(fd, (struct ip_mreqn){
                              .imr_address = ((const struct sockaddr_in *)at->ifa_addr)->sin_addr,
                              .imr_ifindex = (int)if_nametoindex(at->ifa_name),
                          });
    }
    freeifaddrs(addresses);

    /* A route may lead there all the same. */
    if (was_sent || send_from(fd, (struct ip_mreqn){ 0 }))
        return 0;
    return error_set(err, "no interface with an IPv4 address can send a multicast Probe: %s",
                     strerror(errno));
}

struct multicast *multicast_probe(struct event_base *loop,
                                  void (*found)(void *context, const struct probe_match *match),
                                  void *context, struct error *err)
{
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0) {
        error_set(err, "open a UDP socket: %s", strerror(errno));
        return NULL;
    }

    setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){ RECEIVE_BUFFER_BYTES }, sizeof(int));
    if (send_everywhere(fd, err) < 0) {
        close(fd);
        return NULL;
    }

    struct multicast *multicast = NEW(struct multicast);
    multicast->found = found;
    multicast->context = context;
    multicast->readable =
        must_exist(event_new(loop, fd, EV_READ | EV_PERSIST, on_readable, multicast));
    event_add(multicast->readable, NULL);
    return multicast;
}

void multicast_free(struct multicast *multicast)
{
    if (!multicast)
        return;

    int fd = event_get_fd(multicast->readable);
    event_free(multicast->readable);
    close(fd);
    free(multicast);
}
