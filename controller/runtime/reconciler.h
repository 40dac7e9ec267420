/* One request on behalf of a queued key. The object may be gone by the time the reply comes, so a
 * task remembers only its key and uid. */
#pragma once

#include "controller/brokers/broker_plan.h"
#include "controller/controller.h"

struct task {
    struct controller *controller;
    enum watched watched; /* Instances or Configurations */
    const char *key;      /* the work queue's */
    char *uid;
    char *configuration_key; /* where to announce an Instance that the task deletes */
    int64_t generation;      /* of the Configuration that a dry run is about */
    struct pending_events events;
    struct broker_action action;
};

struct task *task_new(struct controller *controller, enum watched watched, const char *key);

/* The cached object, or NULL if it is gone or has been replaced. */
const struct object *task_object(const struct task *task);

/* Sends the write for the task's key, with the task as its context. */
void task_send(struct task *task, struct write write);

/* Patches the task's object, or its subresource ("/status"), then announces the events and ends.
 */
void task_patch(struct task *task, const char *target, enum kube_verb verb, const char *subresource,
                const struct json *patch);

void task_announce(const struct task *task);
void task_free(struct task *task);

/* Ends the key's run, and frees the task. */
void task_end(struct task *task, const struct write_result *result);
