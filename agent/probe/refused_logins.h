/* The logins that devices have refused. Cameras lock an account after a few wrong passwords, so
 * these outlast a device's absence. No I/O. */
#pragma once

#include "common/base/table.h"

/* Zeroed is empty. */
struct refused_logins {
    struct table by_instance;
};

struct attempt {
    const char *instance_key;
    const char *probe;
    const char *inputs; /* stands for the probe's spec and its login */
};

void refused_logins_done(struct refused_logins *refusals);
void refused_logins_add(struct refused_logins *refusals, const struct attempt *attempt,
                        const char *message);

/* The message of the same attempt, or NULL. A refusal with other inputs is forgotten. */
const char *refused_logins_recall(struct refused_logins *refusals, const struct attempt *attempt);

void refused_logins_forget(struct refused_logins *refusals, const char *instance_key);
