#include "agent/discovery/onvif/unicast.h"

#include <stdlib.h>

/* A datagram for a silent neighbour stays in its socket's buffer for seconds, and many of them
 * would fill it. */
#define ADDRESSES_PER_SOCKET 8

/* NULL on failure. */
static struct multicast *socket_for(struct unicast *unicast, size_t index, struct error *err)
{
    size_t wanted = index / ADDRESSES_PER_SOCKET;

    while (unicast->socket_count <= wanted) {
        struct multicast *socket = multicast_new(unicast->loop, 0, &unicast->listener, err);

        if (!socket)
            return NULL;
        *ARRAY_APPEND(unicast->sockets, unicast->socket_count) = socket;
    }
    return unicast->sockets[wanted];
}

size_t unicast_probe(struct unicast *unicast, enum probe_type type, struct error *err)
{
    const struct onvif_settings *settings = unicast->settings;
    size_t sent = 0;

    for (size_t i = 0; i < settings->unicast.count; i++) {
        struct multicast *socket = socket_for(unicast, i, err);
        struct in6_addr address = host_ranges_at(&settings->unicast, i);

        if (socket && multicast_probe_one(socket, type, &address, err) == 0)
            sent++;
    }
    return sent;
}

void unicast_stop_listening(struct unicast *unicast)
{
    for (size_t i = 0; i < unicast->socket_count; i++)
        multicast_free(unicast->sockets[i]);
    free(STEAL(unicast->sockets));
    unicast->socket_count = 0;
}
