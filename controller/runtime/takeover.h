#pragma once

/* Removes the finalizers that Akri has left on a Configuration or an Instance. */

#include "controller/controller.h"

/* Call it when nothing else is to be done, since a webhook may refuse it for ever.
 * Returns whether there were any. If so, a task has taken over the queued key. */
bool takeover_remove_finalizers(struct controller *controller, enum watched watched,
                                const char *key, const struct akri_finalizers *finalizers);
