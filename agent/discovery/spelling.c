#include "agent/discovery/spelling.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/buffer.h"
#include "common/base/strlist.h"
#include "common/base/text.h"

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdef"
#define ADDRESS_BITS 128
#define IPV4_BITS 32
#define IPV4_OFFSET 12
#define MAC_DIGITS 12
#define UUID_DIGITS 32

static bool consists_of(const char *text, const char *characters)
{
    return text[0] != '\0' && text[strspn(text, characters)] == '\0';
}

static bool parse_number(const char *text, int64_t maximum, int64_t *ret)
{
    return consists_of(text, DIGITS) && text_to_int(text, ret) && *ret <= maximum;
}

/* Not inet_pton, which refuses the 192.168.001.010 of cameras' own pages. */
static bool parse_ipv4(const char *text, struct in6_addr *ret)
{
    cleanup_strlist struct strlist parts = { 0 };
    struct in6_addr address = { .s6_addr = { [10] = 0xff, [11] = 0xff } };

    strlist_split(&parts, text, '.');
    if (parts.count != 4)
        return false;

    for (size_t i = 0; i < parts.count; i++) {
        int64_t number = 0;

        if (!parse_number(parts.items[i], UINT8_MAX, &number))
            return false;
        address.s6_addr[IPV4_OFFSET + i] = (uint8_t)number;
    }
    *ret = address;
    return true;
}

bool ip_parse(const char *text, struct in6_addr *ret)
{
    cleanup_free char *trimmed = text_trimmed(text_or(text, ""));
    char *address = trimmed;
    size_t length = strlen(address);

    if (!strchr(address, ':'))
        return parse_ipv4(address, ret);

    if (address[0] == '[' && address[length - 1] == ']') {
        address[length - 1] = '\0';
        address++;
    }
    address[strcspn(address, "%")] = '\0';
    return inet_pton(AF_INET6, address, ret) == 1;
}

static struct ip_range network_of(struct in6_addr address, int64_t prefix_bits)
{
    struct ip_range range = { address, address };

    for (int64_t bit = prefix_bits; bit < ADDRESS_BITS; bit++) {
        uint8_t mask = (uint8_t)(0x80 >> (bit % 8));

        range.first.s6_addr[bit / 8] &= (uint8_t)~mask;
        range.last.s6_addr[bit / 8] |= mask;
    }
    return range;
}

static bool parse_netmask(const char *text, int64_t *ret_bits)
{
    struct in6_addr mask;

    if (!parse_ipv4(text, &mask))
        return false;

    uint32_t host_bits = ~ntohl(mask.s6_addr32[3]);
    *ret_bits = IPV4_BITS - __builtin_popcount(host_bits);
    return (host_bits & (host_bits + 1)) == 0;
}

static bool parse_network(const char *base, const char *size, struct ip_range *ret)
{
    int64_t width = strchr(base, ':') ? ADDRESS_BITS : IPV4_BITS;
    struct in6_addr address;
    int64_t bits = 0;

    if (!ip_parse(base, &address))
        return false;
    if (!parse_number(size, width, &bits) && !(width == IPV4_BITS && parse_netmask(size, &bits)))
        return false;

    *ret = network_of(address, ADDRESS_BITS - width + bits);
    return true;
}

static bool parse_span(const char *first, const char *last, struct ip_range *ret)
{
    int64_t last_byte = 0;

    if (!ip_parse(first, &ret->first))
        return false;

    bool is_ipv4 = IN6_IS_ADDR_V4MAPPED(&ret->first);
    ret->last = ret->first;
    if (is_ipv4 && parse_number(last, UINT8_MAX, &last_byte))
        ret->last.s6_addr[15] = (uint8_t)last_byte;
    else if (!ip_parse(last, &ret->last) || IN6_IS_ADDR_V4MAPPED(&ret->last) != is_ipv4)
        return false;
    return memcmp(&ret->first, &ret->last, sizeof ret->first) <= 0;
}

/* Stars stand only for whole numbers at the end, and one may stand for several. */
static bool parse_stars(const char *text, struct ip_range *ret)
{
    cleanup_strlist struct strlist parts = { 0 };
    cleanup_buffer struct buffer base = { 0 };
    struct in6_addr address;

    strlist_split(&parts, text, '.');
    ssize_t fixed = strlist_find(&parts, "*");
    if (fixed < 1 || parts.count > 4)
        return false;

    for (size_t i = 0; i < 4; i++) {
        bool is_fixed = i < (size_t)fixed;

        if (!is_fixed && i < parts.count && !text_equal(parts.items[i], "*"))
            return false;
        buffer_printf(&base, "%s%s", i > 0 ? "." : "", is_fixed ? parts.items[i] : "0");
    }
    if (!parse_ipv4(base.data, &address))
        return false;

    *ret = network_of(address, ADDRESS_BITS - IPV4_BITS + 8 * fixed);
    return true;
}

bool ip_range_parse(const char *text, struct ip_range *ret)
{
    const char *separator = strpbrk(text, "/-");

    if (strchr(text, '*'))
        return parse_stars(text, ret);
    if (!separator)
        return parse_span(text, text, ret);

    cleanup_free char *before = xstrndup(text, (size_t)(separator - text));
    cleanup_free char *after = text_trimmed(separator + 1);
    return *separator == '/' ? parse_network(before, after, ret) : parse_span(before, after, ret);
}

bool ip_range_contains(const struct ip_range *range, const struct in6_addr *address)
{
    return memcmp(&range->first, address, sizeof *address) <= 0 &&
           memcmp(address, &range->last, sizeof *address) <= 0;
}

bool ip_is_in(const char *address, const char *range)
{
    struct in6_addr parsed_address;
    struct ip_range parsed_range;

    return ip_parse(address, &parsed_address) && ip_range_parse(range, &parsed_range) &&
           ip_range_contains(&parsed_range, &parsed_address);
}

bool ip_equal(const char *a, const char *b)
{
    struct in6_addr parsed_a;
    struct in6_addr parsed_b;

    return ip_parse(a, &parsed_a) && ip_parse(b, &parsed_b) &&
           IN6_ARE_ADDR_EQUAL(&parsed_a, &parsed_b);
}

static char *trimmed_and_lower_cased(const char *text)
{
    cleanup_free char *trimmed = text_trimmed(text);

    return text_lower_cased(trimmed);
}

char *spelling_of_mac(const char *text)
{
    cleanup_free char *lower = trimmed_and_lower_cased(text);
    cleanup_strlist struct strlist groups = { 0 };
    cleanup_buffer struct buffer digits = { 0 };

    for (char *rest = lower; rest;)
        strlist_add(&groups, strsep(&rest, ":-. "));

    for (size_t i = 0; i < groups.count; i++) {
        size_t length = strlen(groups.items[i]);
        bool lacks_zero = groups.count == MAC_DIGITS / 2 && length == 1;

        if (!consists_of(groups.items[i], HEX_DIGITS) ||
            (!lacks_zero && length * groups.count != MAC_DIGITS))
            return NULL;
        buffer_printf(&digits, "%s%s", lacks_zero ? "0" : "", groups.items[i]);
    }
    return buffer_take(&digits);
}

static const char *without_prefix(const char *text, const char *prefix)
{
    return text_starts_with(text, prefix) ? text + strlen(prefix) : text;
}

char *spelling_of_uuid(const char *text, bool *ret_is_uuid)
{
    cleanup_free char *lower = trimmed_and_lower_cased(text);
    const char *name = without_prefix(without_prefix(lower, "urn:"), "uuid:");
    cleanup_buffer struct buffer digits = { 0 };

    for (const char *at = name; *at; at++) {
        if (!strchr("{}-_", *at))
            buffer_add_bytes(&digits, at, 1);
    }
    *ret_is_uuid = digits.length == UUID_DIGITS && consists_of(digits.data, HEX_DIGITS);
    return *ret_is_uuid ? buffer_take(&digits) : xstrdup(name);
}

char *spelling_of_scope(const char *text)
{
    cleanup_free char *trimmed = text_trimmed(text);
    bool has_scheme = trimmed[strcspn(trimmed, ":/")] == ':';
    cleanup_free char *whole =
        has_scheme ? xstrdup(trimmed)
                   : xasprintf("onvif://www.onvif.org/%s", without_prefix(trimmed, "/"));
    char *scope = text_url_decoded(whole);

    /* As in any URI, case counts only after the scheme and the authority. */
    char *path = scope + strcspn(scope, ":");
    if (text_starts_with(path, "://"))
        path = strchrnul(path + strlen("://"), '/');
    for (char *at = scope; at < path; at++)
        *at = (char)tolower((unsigned char)*at);

    for (char *end = scope + strlen(scope); end > path && end[-1] == '/'; end--)
        end[-1] = '\0';
    return scope;
}
