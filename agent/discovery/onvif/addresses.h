/* Which of the addresses in an answer to GetNetworkInterfaces are the camera's. No I/O. */
#pragma once

#include "agent/discovery/onvif/xml.h"

/* Each is spelt as the camera spells it, and NULL if it is unknown. Zeroed is empty. */
struct addresses {
    char *ip;
    char *mac;
};

void addresses_done(struct addresses *addresses);

/* Those of the interface that has the address at which the camera was reached. If none has, as
 * behind NAT, those of the first that is in use. reached_at may be NULL. */
struct addresses addresses_in_use(const struct xml *reply, const char *reached_at);

/* The first of each kind, in use or not: what Akri and the first release report. */
struct addresses addresses_listed_first(const struct xml *reply);
