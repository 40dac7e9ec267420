#pragma once

#include <stdbool.h>
#include <sys/socket.h>

/* Whether a cloud provider hands out the machine's credentials there. The rest of the link-local
 * range is not refused, because cameras without DHCP live in it. */
bool address_is_cloud_metadata(const struct sockaddr *address);
