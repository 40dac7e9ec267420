/* The list of a `static` Configuration, as far as the controller needs it. Pure.
 *
 * It reads the list itself because no agent may choose a broker's labels, and because an agent's
 * record names only so many missing devices. Judging the details is left to the agents. */
#pragma once

#include "common/base/table.h"
#include "common/model/configuration.h"

struct listed_device {
    bool is_optional;
    bool has_bad_label; /* agents refuse the list then, and go on with the last one */
    struct strmap labels;
};

struct listed_devices {
    struct table by_id; /* in the order of the list; empty if it cannot be read */
};

/* NULL if the Configuration has another handler. */
struct listed_devices *listed_devices_read(const struct configuration *configuration);
void listed_devices_free(struct listed_devices *listed);

/* NULL if it is not listed. Either argument may be NULL. */
const struct listed_device *listed_devices_find(const struct listed_devices *listed,
                                                const char *id);
