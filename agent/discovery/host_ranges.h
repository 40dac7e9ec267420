/* A bounded list of addresses to contact, given as ranges in discoveryDetails. No I/O. */
#pragma once

#include <netinet/in.h>

#include "common/base/error.h"
#include "common/json/json.h"

struct host_range {
    struct in6_addr first; /* IPv4 is mapped */
    size_t count;
};

/* Zeroed is empty. */
struct host_ranges {
    struct host_range *ranges;
    size_t range_count;
    size_t count; /* of addresses */
};

/* A required list. *ret needs host_ranges_done even on failure. */
int host_ranges_read(const struct json *details, const char *key, size_t limit,
                     struct host_ranges *ret, struct error *err);
void host_ranges_done(struct host_ranges *hosts);

struct in6_addr host_ranges_at(const struct host_ranges *hosts, size_t index);
bool host_ranges_contain(const struct host_ranges *hosts, const struct in6_addr *address);
