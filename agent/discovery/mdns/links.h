/* A socket in the mDNS group on each network of this machine. Each is bound to the group's address,
 * so it shares port 5353 with a daemon and takes nothing that is meant for that. */
#pragma once

#include <stdint.h>

#include "common/base/error.h"
#include "common/base/strlist.h"

struct event_base;
struct mdns_links;

/* It may not free the links. */
typedef void mdns_heard(void *context, const uint8_t *datagram, size_t length, const char *sender,
                        unsigned interface);

struct mdns_links *mdns_links_new(struct event_base *loop, mdns_heard *heard, void *context);
void mdns_links_free(struct mdns_links *links);

/* Follows the interfaces as they come and go, and adds the names of those that it listens on.
 * Fails if one is left out, or there is none. */
int mdns_links_refresh(struct mdns_links *links, struct strlist *ret_names, struct error *err);

/* Fails if it did not go out on some interface. */
int mdns_links_send(struct mdns_links *links, const uint8_t *datagram, size_t length,
                    struct error *err);
