#include "agent/discovery/host_ranges.h"

#include <stdlib.h>
#include <string.h>

#include "agent/discovery/details.h"
#include "agent/discovery/spelling.h"
#include "common/base/text.h"
#include "common/net/address.h"

#define MAX_SHOWN_BYTES 100

/* No range is large enough to reach past these bits. */
static uint32_t low_bits(const struct in6_addr *address)
{
    return ntohl(address->s6_addr32[3]);
}

static bool share_high_bits(const struct in6_addr *a, const struct in6_addr *b)
{
    return memcmp(a, b, sizeof *a - sizeof(uint32_t)) == 0;
}

static bool is_of_hosts(const struct in6_addr *address)
{
    cleanup_free char *text = address_format(address);

    return !ip_is_in(text, "0.0.0.0/8") && !ip_is_in(text, "224.0.0.0/3") &&
           !IN6_IS_ADDR_MULTICAST(address) && !IN6_IS_ADDR_LINKLOCAL(address) &&
           !IN6_IS_ADDR_UNSPECIFIED(address);
}

static int add_range(const struct json *item, const char *key, size_t limit,
                     struct host_ranges *hosts, struct error *err)
{
    cleanup_free char *text = text_trimmed(json_text(item));
    cleanup_free char *shown = text_printable(text, MAX_SHOWN_BYTES);
    struct ip_range range;

    if (!ip_range_parse(text, &range))
        return yaml_error(err, item,
                          "an item of %s is \"%s\"; expected an address or a range, such as "
                          "192.0.2.0/24 or 192.0.2.7-9",
                          key, shown);

    uint32_t span = low_bits(&range.last) - low_bits(&range.first);
    if (!share_high_bits(&range.first, &range.last) || span >= limit - hosts->count)
        return yaml_error(err, item, "with \"%s\", %s passes the limit of %zu addresses", shown,
                          key, limit);
    if (!is_of_hosts(&range.first) || !is_of_hosts(&range.last))
        return yaml_error(err, item,
                          "an item of %s is \"%s\"; expected addresses of hosts, and none of "
                          "IPv6's link-local ones",
                          key, shown);

    struct host_range added = { range.first, (size_t)span + 1 };

    /* The ends of an IPv4 network are no hosts. */
    if (IN6_IS_ADDR_V4MAPPED(&range.first) && strpbrk(text, "/*") && added.count > 2) {
        added.first.s6_addr32[3] = htonl(low_bits(&range.first) + 1);
        added.count -= 2;
    }
    *ARRAY_APPEND(hosts->ranges, hosts->range_count) = added;
    hosts->count += added.count;
    return 0;
}

int host_ranges_read(const struct json *details, const char *key, size_t limit,
                     struct host_ranges *ret, struct error *err)
{
    const struct json *list = NULL;

    if (details_text_list(details, key, &list, err) < 0)
        return -1;

    JSON_FOREACH(item, list) {
        if (add_range(item, key, limit, ret, err) < 0)
            return -1;
    }
    return 0;
}

void host_ranges_done(struct host_ranges *hosts)
{
    free(hosts->ranges);
}

struct in6_addr host_ranges_at(const struct host_ranges *hosts, size_t index)
{
    const struct host_range *range = hosts->ranges;

    for (; index >= range->count; range++)
        index -= range->count;

    struct in6_addr address = range->first;
    address.s6_addr32[3] = htonl(low_bits(&range->first) + (uint32_t)index);
    return address;
}

bool host_ranges_contain(const struct host_ranges *hosts, const struct in6_addr *address)
{
    for (size_t i = 0; i < hosts->range_count; i++) {
        const struct host_range *range = &hosts->ranges[i];

        if (share_high_bits(&range->first, address) &&
            low_bits(address) - low_bits(&range->first) < range->count)
            return true;
    }
    return false;
}
