/* Remembers where each matched device was, so as to say what has become of one that is gone. */
#pragma once

#include "agent/discovery/handler.h"
#include "common/base/table.h"

/* Zeroed is empty. */
struct departures {
    struct table by_id;
};

void departures_done(struct departures *departures);

/* Adds an absence for each device that a scan has seen before and that still has an Instance.
 * is_quiet: no event has come since the last scan, so nothing is half removed. */
void departures_explain(struct departures *departures, const struct handler_host *host,
                        bool is_quiet, struct finding *finding);

/* The last USB port on the way to the device, as in "1-2.3"; or NULL. The caller owns the result.
 */
char *usb_port_of(const char *devpath);
