/* Sends Probes to listed addresses, which multicast may not reach, and listens for matches. */
#pragma once

#include "agent/discovery/onvif/multicast.h"
#include "agent/discovery/onvif/settings.h"

/* Its owner sets the first three, and zeroes the rest. */
struct unicast {
    struct event_base *loop;
    const struct onvif_settings *settings;
    struct multicast_listener listener;

    struct multicast **sockets;
    size_t socket_count;
};

/* Returns how many were sent, and sets the error unless all were. */
size_t unicast_probe(struct unicast *unicast, enum probe_type type, struct error *err);

/* It may probe again afterwards. */
void unicast_stop_listening(struct unicast *unicast);
