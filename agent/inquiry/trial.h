/* Runs a Configuration's discovery once, reports nothing, and says in words what it has found. */
#pragma once

#include "agent/discovery/discovery.h"
#include "common/model/configuration.h"

struct trial;

/* The tools' settings must be those of a dry run. `ended` is called once, from the event loop, and
 * must not free the trial. */
struct trial *trial_new(const struct discovery_tools *tools, const struct json *configuration,
                        void (*ended)(void *context), void *context);
void trial_free(struct trial *trial);

const struct configuration *trial_configuration(const struct trial *trial);

/* property_problem is why the properties could not be resolved, or NULL. */
void trial_start(struct trial *trial, const struct properties *properties,
                 const char *property_problem);

/* Once it has ended, and only once. Adds printable lines, and returns whether the handler could
 * look. */
bool trial_describe(struct trial *trial, const char *node, struct strlist *lines);
