/* Has the API server check a Configuration and the brokers that it would get, in dry runs. */
#pragma once

#include "cli/session.h"

/* Prints a line for each object, and returns whether all were accepted. `node` is where a broker
 * Pod would go. */
bool server_check(struct session *session, const struct json *configuration, const char *node);
