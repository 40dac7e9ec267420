/* Whether a controller keeps the status current. Without one, all may look well that is not. */
#pragma once

#include "cli/session.h"

/* namespace is NULL for any. */
int controller_holds_lease(struct session *session, const char *namespace, bool *ret,
                           struct error *err);

/* Static. NULL if one does, or if that cannot be told. */
const char *controller_check(struct session *session);

/* Prints that as a warning, unless the session has checked already. */
void controller_check_and_warn(struct session *session);
