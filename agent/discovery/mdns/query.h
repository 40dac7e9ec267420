/* Packs mDNS questions, and then the answers that are known already, into datagrams. No I/O. */
#pragma once

#include <arpa/nameser.h>
#include <stddef.h>
#include <stdint.h>

/* Fits into an Ethernet frame, over IPv6 and through most tunnels. */
#define MDNS_QUERY_BYTES 1232

/* Its owner sets the first two, and zeroes the rest. A full datagram goes out by itself. */
struct mdns_query {
    void (*send)(void *context, const uint8_t *datagram, size_t length);
    void *context;

    uint8_t bytes[MDNS_QUERY_BYTES];
    size_t length;
    unsigned questions;
    unsigned answers;
    const uint8_t *names[64]; /* that later ones may point to */
};

void mdns_query_ask(struct mdns_query *query, const char *name, ns_type type);

/* A PTR record that needs no repeating. No question may follow before a flush. */
void mdns_query_know(struct mdns_query *query, const char *name, const char *target,
                     int64_t ttl_ms);

void mdns_query_flush(struct mdns_query *query);
