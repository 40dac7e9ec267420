#include "controller/task.h"

#include <stdlib.h>

#include "common/base/text.h"

static const struct resource *resource_of(const struct task *task)
{
    return task->watched == WATCHED_INSTANCES ? &instance_resource : &configuration_resource;
}

static struct workqueue *queue_of(const struct task *task)
{
    return task->watched == WATCHED_INSTANCES ? task->controller->instance_queue
                                              : task->controller->configuration_queue;
}

struct task *task_new(struct controller *controller, enum watched watched, const char *key)
{
    const struct object *object = cache_get(controller_cache(controller, watched), key);
    struct task *task = NEW(struct task);

    task->controller = controller;
    task->watched = watched;
    task->key = key;
    task->uid = xstrdup(object->uid);
    task->version = xstrdup(object->resource_version);
    return task;
}

static void task_free(struct task *task)
{
    free(task->uid);
    free(task->version);
    free(task->configuration_key);
    notices_done(&task->notices);
    broker_action_done(&task->action);
    free(task);
}

const struct object *task_object(const struct task *task)
{
    const struct object *object =
        cache_get(controller_cache(task->controller, task->watched), task->key);

    return object && text_equal(object->uid, task->uid) ? object : NULL;
}

/* A request that has waited, as after Retry-After, must not outlast our term as leader. */
static bool may_still_send(void *context)
{
    const struct task *task = context;

    controller_review_activity(task->controller);
    return task->controller->is_active;
}

void task_send(struct task *task, enum kube_verb verb, const char *path, const struct json *body,
               void (*done)(void *task, const struct kube_reply *reply))
{
    struct kube_request request = {
        .verb = verb,
        .path = path,
        .body = body,
        .still_wanted = may_still_send,
        .done = done,
        .context = task,
    };

    kube_send(task->controller->client, &request);
}

void task_announce(const struct task *task)
{
    struct event_subject subject = { resource_of(task), task_object(task) };

    if (subject.object)
        controller_announce(task->controller, subject, &task->notices);
}

void task_continue(struct task *task)
{
    workqueue_continue(queue_of(task), task->key);
    task_free(task);
}

void task_retry(struct task *task, const struct kube_reply *reply)
{
    controller_log_write_failure(task->controller, task->key, reply);
    workqueue_retry(queue_of(task), task->key);
    task_free(task);
}

/* Then it is gone, and the reply has its old version. */
static bool has_lost_last_finalizer(const struct json *object)
{
    return json_at(object, "metadata", "deletionTimestamp") &&
           !json_first(json_at(object, "metadata", "finalizers"));
}

static void on_patched(void *context, const struct kube_reply *reply)
{
    struct task *task = context;

    if (!kube_succeeded(reply)) {
        task_retry(task, reply);
    } else if (has_lost_last_finalizer(reply->body)) {
        cache_forget(controller_cache(task->controller, task->watched), task->key, task->uid);
        task_continue(task);
    } else if (text_equal(json_text_at(reply->body, "metadata", "resourceVersion"),
                          task->version)) {
        task_retry(task, &kube_write_was_dropped);
    } else {
        cache_offer(controller_cache(task->controller, task->watched), reply->body);
        task_announce(task);
        task_continue(task);
    }
}

void task_patch(struct task *task, enum kube_verb verb, const char *subresource,
                const struct json *patch)
{
    const struct object *object = task_object(task);
    cleanup_free char *object_path =
        resource_path(resource_of(task), object->namespace, object->name);
    cleanup_free char *path = xasprintf("%s%s", object_path, subresource);

    task_send(task, verb, path, patch, on_patched);
}
