/* The URLs that cameras advertise. No I/O. The caller owns every result. */
#pragma once

#include "common/base/strlist.h"

/* Whether it leads to whichever machine uses it, as localhost and 0.0.0.0 do. */
bool url_is_loopback(const char *url);

bool url_has_address(const char *url, const char *address);
bool url_is_ipv6(const char *url);

/* Where to try a device that answers at none of its URLs: the first of them with the sender's
 * address for its host, or else ONVIF's fixed entry point. NULL if one has that address already,
 * or it is a link-local one of IPv6. */
char *url_at_sender(const struct strlist *urls, const char *sender);
