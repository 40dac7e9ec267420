/* Gives one of the three answers for each camera on the roster, and writes the notes. No I/O. */
#pragma once

#include "agent/discovery/onvif/roster.h"

/* probe_problem is why the last Probes were not sent everywhere, or NULL. interfaces names those
 * that they went out on, and is NULL until a round has ended. */
void summary_collect(const struct roster *roster, const char *probe_problem, const char *interfaces,
                     struct finding *finding);
