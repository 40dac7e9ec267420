/* The addresses of a service's host, and the one that its device is given. No I/O. */
#pragma once

#include "agent/discovery/mdns/records.h"

struct host_address {
    struct in6_addr address;
    unsigned link; /* the interface that it was heard on */
    int64_t heard_ms;
    int64_t expires_ms;
};

/* Zeroed is empty. */
struct host_addresses {
    struct host_address *items;
    size_t count;

    /* It stays when none is left, since a host that changes its address has none for a moment. */
    bool has_chosen;
    struct in6_addr chosen;
};

void host_addresses_done(struct host_addresses *addresses);

/* Takes an A or AAAA record of that host. */
void host_addresses_hear(struct host_addresses *addresses, const struct mdns_record *record,
                         unsigned link, int64_t now_ms);

/* After the records of a datagram. Returns whether the choice has changed. */
bool host_addresses_choose(struct host_addresses *addresses, int64_t now_ms);

/* Whether no address of a better kind could still come. */
bool host_addresses_have_best_kind(const struct host_addresses *addresses);
