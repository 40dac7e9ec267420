/* Keeps the DeviceClasses, ResourceSlices and brokers' claim templates of Configurations that use
 * DRA. It watches nothing until one does, or until it finds what an earlier controller has left. */
#pragma once

#include "common/model/dra.h"
#include "common/model/instance.h"
#include "controller/liveness/agent_monitor.h"
#include "controller/runtime/reconciler.h"

struct publisher;

/* The standing of an Instance or a Configuration may have changed. */
struct publisher_listener {
    void (*instance_changed)(void *context, const char *key);
    void (*configuration_changed)(void *context, const char *key);
    void *context;
};

/* It starts paused. */
struct publisher *publisher_new(const struct reconciler_environment *environment,
                                const struct agent_monitor *agents,
                                struct publisher_listener listener);
void publisher_free(struct publisher *publisher);
void publisher_set_paused(struct publisher *publisher, bool is_paused);

/* Of the Instance or, if that is NULL, of the Configuration, which may be NULL too. Zeroed unless
 * that uses DRA. Valid until the loop runs again. */
struct dra_standing publisher_standing(const struct publisher *publisher,
                                       const struct configuration *configuration,
                                       const struct instance *instance);
