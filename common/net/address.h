/* IP addresses as text. The caller owns every result. */
#pragma once

#include <netinet/in.h>
#include <stdint.h>

/* One that is IPv4 mapped into IPv6 is written as IPv4. */
char *address_format(const struct in6_addr *address);

/* NULL unless it is of IPv4 or IPv6. A link-local one comes with its zone. */
char *address_of_socket(const struct sockaddr *address);

/* Of the other end of a connection, or NULL. */
char *address_of_peer(int fd);

/* As a URL has it: IPv6 goes in brackets. */
char *address_in_url(const char *host);

/* HOST:PORT or [IPV6]:PORT. */
char *address_join(const char *host, uint16_t port);
