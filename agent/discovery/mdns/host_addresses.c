#include "agent/discovery/mdns/host_addresses.h"

#include <stdlib.h>
#include <string.h>

#include "agent/discovery/spelling.h"
#include "common/base/clock.h"
#include "common/net/address.h"

#define MAX_ADDRESSES 16

/* From best to worst for a broker, which may run on any node. */
enum address_kind {
    ROUTABLE_IPV4,
    ROUTABLE_IPV6,
    LINK_LOCAL_IPV4,
    LINK_LOCAL_IPV6,
    USELESS,
};

static enum address_kind kind_of(const struct in6_addr *address)
{
    cleanup_free char *text = address_format(address);

    if (ip_is_in(text, "127.0.0.0/8") || ip_equal(text, "0.0.0.0") ||
        IN6_IS_ADDR_LOOPBACK(address) || IN6_IS_ADDR_UNSPECIFIED(address))
        return USELESS;
    if (IN6_IS_ADDR_V4MAPPED(address))
        return ip_is_in(text, "169.254.0.0/16") ? LINK_LOCAL_IPV4 : ROUTABLE_IPV4;
    return IN6_IS_ADDR_LINKLOCAL(address) ? LINK_LOCAL_IPV6 : ROUTABLE_IPV6;
}

void host_addresses_done(struct host_addresses *addresses)
{
    free(addresses->items);
    *addresses = (struct host_addresses){ 0 };
}

/* A set of records may come in several datagrams, within a second (RFC 6762, 10.2). */
static bool is_replaced(const struct host_address *old, const struct mdns_record *record,
                        unsigned link, int64_t now_ms)
{
    bool is_of_its_type = IN6_IS_ADDR_V4MAPPED(&old->address) == (record->type == ns_t_a);

    if (IN6_ARE_ADDR_EQUAL(&old->address, &record->address))
        return true;
    return record->flushes && record->ttl_ms > 0 && is_of_its_type && old->link == link &&
           now_ms - old->heard_ms > SECOND_MS;
}

void host_addresses_hear(struct host_addresses *addresses, const struct mdns_record *record,
                         unsigned link, int64_t now_ms)
{
    for (size_t i = addresses->count; i > 0; i--) {
        if (is_replaced(&addresses->items[i - 1], record, link, now_ms))
            ARRAY_REMOVE(addresses->items, addresses->count, i - 1);
    }

    if (record->ttl_ms > 0 && addresses->count < MAX_ADDRESSES &&
        kind_of(&record->address) != USELESS)
        *ARRAY_APPEND(addresses->items, addresses->count) =
            (struct host_address){ record->address, link, now_ms, now_ms + record->ttl_ms };
}

static bool is_chosen(const struct host_addresses *addresses, const struct in6_addr *address)
{
    return addresses->has_chosen && IN6_ARE_ADDR_EQUAL(&addresses->chosen, address);
}

/* A change replaces brokers, so the chosen one stays. Else the lowest, so that nodes agree. */
static bool is_better(const struct host_addresses *addresses, const struct in6_addr *a,
                      const struct in6_addr *b)
{
    if (kind_of(a) != kind_of(b))
        return kind_of(a) < kind_of(b);
    if (is_chosen(addresses, a) || is_chosen(addresses, b))
        return is_chosen(addresses, a);
    return memcmp(a, b, sizeof *a) < 0;
}

bool host_addresses_choose(struct host_addresses *addresses, int64_t now_ms)
{
    const struct in6_addr *best = NULL;

    for (size_t i = addresses->count; i > 0; i--) {
        if (addresses->items[i - 1].expires_ms <= now_ms)
            ARRAY_REMOVE(addresses->items, addresses->count, i - 1);
    }
    for (size_t i = 0; i < addresses->count; i++) {
        if (!best || is_better(addresses, &addresses->items[i].address, best))
            best = &addresses->items[i].address;
    }
    if (!best || is_chosen(addresses, best))
        return false;

    addresses->chosen = *best;
    addresses->has_chosen = true;
    return true;
}

bool host_addresses_have_best_kind(const struct host_addresses *addresses)
{
    return addresses->has_chosen && kind_of(&addresses->chosen) == ROUTABLE_IPV4;
}
