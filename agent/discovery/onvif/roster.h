/* Everything that has answered a Probe of late or has an Instance, and which URLs to check for it.
 * No I/O. */
#pragma once

#include "agent/discovery/handler.h"
#include "agent/discovery/onvif/camera.h"
#include "agent/discovery/onvif/multicast.h"
#include "common/base/table.h"

/* An answer that names no device. */
struct stray {
    char *sender;
    char *cause;
    unsigned last_round;
};

/* Its owner fills in the first part, and zeroes the rest. */
struct roster {
    const struct handler_host *host;
    const struct onvif_settings *settings;
    const struct logins *logins;
    void (*wants_check)(void *context, const struct camera *camera);
    void (*changed)(void *context);
    void *context;

    struct table cameras;    /* by id */
    struct table strays;     /* by sender and cause */
    struct table heard_urls; /* in this round, tried or not */
    unsigned round;
    unsigned ended_round;
    bool has_overflowed; /* in this round or the last */
    unsigned overflow_round;
};

void roster_done(struct roster *roster);

void roster_begin_round(struct roster *roster);
void roster_hear_match(struct roster *roster, const struct sender *sender,
                       const struct probe_match *match);
void roster_hear_stray(struct roster *roster, const struct sender *sender, const char *cause);

/* Asks for checks of the known cameras that were not heard, and forgets what has long been silent.
 */
void roster_end_round(struct roster *roster);

/* After a check. Returns the same device at its sender's address if that is to be checked now. */
struct camera *roster_after_check(struct roster *roster, const struct camera *camera);

/* Whether it is alive or has an Instance. */
bool roster_knows(const struct roster *roster, const struct camera *camera);
