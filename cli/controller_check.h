/* Whether a controller keeps the status current. Without one, all may look well that is not. */
#pragma once

#include "cli/session.h"

/* Static. NULL if one does, or if that cannot be told. */
const char *controller_check(struct session *session);

/* Prints that as a warning, unless the session has checked already. */
void controller_check_and_warn(struct session *session);
