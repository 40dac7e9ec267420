/* The lines of `why`: how things stand, the cause, and the fix. Pure. */
#pragma once

#include "cli/site.h"
#include "common/model/instance.h"

/* fix may be NULL. */
void explain_cause_and_fix(const char *cause, const char *fix, struct strlist *lines);

void explain_instance(const struct instance *instance, struct strlist *lines);
void explain_configuration(const struct configuration *configuration, struct strlist *lines);
void explain_missing_device(const struct configuration *configuration,
                            const struct missing_device *device, struct strlist *lines);

/* Resource names have no namespace, so the site should cover all. */
void explain_pod(const struct json *pod, struct site site, struct strlist *lines);
