/* Keeps a camera with IPv4 and IPv6 URLs to one Instance. Whatever has an Instance keeps it;
 * otherwise IPv4 wins, and else the first IPv6 URL in the alphabet. No I/O. */
#pragma once

#include "agent/discovery/onvif/roster.h"

/* Valid while the roster does not change. */
struct twins {
    const struct roster *roster;
    struct table by_uuid;
};

void twins_init(struct twins *twins, const struct roster *roster);
void twins_done(struct twins *twins);

/* Whether another URL stands for this camera, or may yet. */
bool twins_hide(const struct twins *twins, const struct camera *camera);
