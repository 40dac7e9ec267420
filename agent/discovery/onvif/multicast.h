/* Sends one WS-Discovery Probe on every interface that can multicast, and listens for matches. */
#pragma once

#include "agent/discovery/onvif/messages.h"

struct event_base;
struct multicast;

/* `found` must not free it. NULL if the Probe could be sent nowhere. */
struct multicast *multicast_probe(struct event_base *loop,
                                  void (*found)(void *context, const struct probe_match *match),
                                  void *context, struct error *err);
void multicast_free(struct multicast *multicast);
