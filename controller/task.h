/* One request on behalf of a queued key. The object may be gone by the time the reply comes, so a
 * task remembers only its key and uid. */
#pragma once

#include "controller/controller.h"
#include "controller/policy/broker_plan.h"

struct task {
    struct controller *controller;
    enum watched watched; /* Instances or Configurations */
    const char *key;      /* the work queue's */
    char *uid;
    char *version;           /* that the decision was made from */
    char *configuration_key; /* where to announce an Instance that the task deletes */
    struct notices notices;
    struct broker_action action;
};

struct task *task_new(struct controller *controller, enum watched watched, const char *key);

/* The cached object, or NULL if it is gone or has been replaced. */
const struct object *task_object(const struct task *task);

/* Sends the request, with the task as its context. */
void task_send(struct task *task, enum kube_verb verb, const char *path, const struct json *body,
               void (*done)(void *task, const struct kube_reply *reply));

/* Patches the task's object, or its subresource ("/status"), then announces the notices and ends.
 */
void task_patch(struct task *task, enum kube_verb verb, const char *subresource,
                const struct json *patch);

void task_announce(const struct task *task);

/* Both free the task. The key is looked at again: at once, or after its back-off. */
void task_continue(struct task *task);
void task_retry(struct task *task, const struct kube_reply *reply);
