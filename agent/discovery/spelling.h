/* The usual ways to write addresses and names, each brought into one form for comparing. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

/* Both ends belong to it. IPv4 is mapped into IPv6. */
struct ip_range {
    struct in6_addr first;
    struct in6_addr last;
};

/* IPv4, in which leading zeros are decimal, or IPv6, perhaps in brackets and with a zone. */
bool ip_parse(const char *text, struct in6_addr *ret);

/* An address, 192.0.2.0/24, 192.0.2.0/255.255.255.0, 192.0.2.*, 192.0.2.7-192.0.2.9 or
 * 192.0.2.7-9. */
bool ip_range_parse(const char *text, struct ip_range *ret);
bool ip_range_contains(const struct ip_range *range, const struct in6_addr *address);

/* These take text for each address. What is no address is in no range, and equals nothing. */
bool ip_is_in(const char *address, const char *range);
bool ip_equal(const char *a, const char *b);

/* The caller owns each result. */

/* Twelve hex digits; NULL if it is no MAC address. */
char *spelling_of_mac(const char *text);

/* 32 hex digits, with *ret_is_uuid set; for any other endpoint name, that name in lower case. */
char *spelling_of_uuid(const char *text, bool *ret_is_uuid);

/* A whole URI without escapes. One that has no scheme lies under onvif://www.onvif.org/. */
char *spelling_of_scope(const char *text);
