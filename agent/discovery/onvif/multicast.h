/* Sends WS-Discovery Probes on every interface that can multicast, and listens for matches. */
#pragma once

#include "agent/discovery/onvif/messages.h"
#include "common/base/strlist.h"
#include <netinet/in.h>

#define CAUSE_NO_MATCH "its answer holds no ProbeMatch"

struct event_base;
struct multicast;

/* Borrowed for the length of a callback. */
struct sender {
    const char *address;
    bool is_this_machine;
};

/* Neither function may free a multicast. */
struct multicast_listener {
    void (*matched)(void *context, const struct sender *sender, const struct probe_match *match);
    void (*unusable)(void *context, const struct sender *sender, const char *cause);
    void *context;
};

/* From best to worst. */
enum probe_outcome {
    PROBE_SENT,
    PROBE_SENT_IN_PART,
    PROBE_NOT_SENT,
    PROBE_NO_INTERFACE,
};

/* Answers come to reply_port, or to any port for 0. Listeners that name one port share it, and
 * hear each other's answers. NULL on failure. */
struct multicast *multicast_new(struct event_base *loop, uint16_t reply_port,
                                const struct multicast_listener *listener, struct error *err);
void multicast_free(struct multicast *multicast);

/* Sets the error unless it was sent everywhere. Adds each interface that it went out on, as
 * "eth0 (192.0.2.5)", unless it is listed. */
enum probe_outcome multicast_probe(struct multicast *multicast, enum probe_type type,
                                   struct strlist *interfaces, struct error *err);

/* To one machine, in place of the group. IPv4 is mapped. */
int multicast_probe_one(struct multicast *multicast, enum probe_type type,
                        const struct in6_addr *address, struct error *err);
