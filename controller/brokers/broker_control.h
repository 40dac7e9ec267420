/* Carries out what is planned for the brokers of Instances, or of Configurations, and remembers
 * what becomes of them. */
#pragma once

#include "controller/brokers/broker_plan.h"
#include "controller/brokers/owned_brokers.h"
#include "controller/runtime/reconciler.h"

struct broker_control;

/* `changed` gets the key of an owner whose brokers have; it may not exist. */
struct broker_control *broker_control_new(const struct reconciler_environment *environment,
                                          struct reconciler *owners, enum broker_owner kind,
                                          void (*changed)(void *context, const char *key),
                                          void *context);
void broker_control_free(struct broker_control *control);

/* With their back-off and the owner's write history in the context. */
struct owned_brokers broker_control_find(const struct broker_control *control,
                                         const struct object *owner);

/* Counts those that are being created too, or concurrent placements would all pick one node. */
size_t broker_control_pods_on(const struct broker_control *control, const char *node);

/* Takes over the action, and ends the run of the owner's key. */
void broker_control_act(struct broker_control *control, const char *key, const struct object *owner,
                        struct broker_action *action);

/* For an owner that is gone. */
void broker_control_forget(struct broker_control *control, const char *key);

/* For an edit, which may be the cure: nothing waits out its back-off. */
void broker_control_forgive(struct broker_control *control, const char *key);
