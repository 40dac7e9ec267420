/* Work queue functions: build a snapshot, ask the policy, and make the one write that it names.
 * The reply enters the cache, which queues the key again for the next. */
#pragma once

void reconcile_instance(void *controller, const char *key);
void reconcile_configuration(void *controller, const char *key);
