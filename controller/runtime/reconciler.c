#include "controller/runtime/reconciler.h"

#include <stdlib.h>

#include "common/base/text.h"

static const struct resource *resource_of(const struct task *task)
{
    return task->watched == WATCHED_INSTANCES ? &instance_resource : &configuration_resource;
}

struct task *task_new(struct controller *controller, enum watched watched, const char *key)
{
    const struct object *object = cache_get(controller_cache(controller, watched), key);
    struct task *task = NEW(struct task);

    task->controller = controller;
    task->watched = watched;
    task->key = key;
    task->uid = xstrdup(object->uid);
    return task;
}

void task_free(struct task *task)
{
    free(task->uid);
    free(task->configuration_key);
    events_done(&task->events);
    broker_action_done(&task->action);
    free(task);
}

const struct object *task_object(const struct task *task)
{
    const struct object *object =
        cache_get(controller_cache(task->controller, task->watched), task->key);

    return object && text_equal(object->uid, task->uid) ? object : NULL;
}

void task_send(struct task *task, struct write write)
{
    const struct controller *controller = task->controller;

    write.key = task->key;
    write.context = task;
    writer_send(task->watched == WATCHED_INSTANCES ? controller->instance_writer
                                                   : controller->configuration_writer,
                &write);
}

void task_announce(const struct task *task)
{
    struct event_subject subject = { resource_of(task), task_object(task) };

    if (subject.object)
        controller_announce(task->controller, subject, &task->events);
}

void task_end(struct task *task, const struct write_result *result)
{
    task_free(task);
    writer_end_run(result);
}

static void on_patched(void *context, const struct write_result *result)
{
    struct task *task = context;
    const struct write_history *writes = writer_history(result->writer, result->key);
    const struct write_record *record = write_history_get(writes, result->target);

    /* A status cannot tell of its own refusal. */
    if (result->outcome == WRITE_REFUSED && text_equal(result->target, TARGET_STATUS)) {
        events_done(&task->events);
        if (record->failures == 1)
            events_add(&task->events, true, REASON_WRITE_REFUSED, "Cannot %s: %s", record->target,
                       record->refusal);
        task_announce(task);
    } else if (result->outcome == WRITE_SUCCEEDED) {
        task_announce(task);
    }
    task_end(task, result);
}

void task_patch(struct task *task, const char *target, enum kube_verb verb, const char *subresource,
                const struct json *patch)
{
    task_send(task, (struct write){
                        .target = target,
                        .verb = verb,
                        .resource = resource_of(task),
                        .object = task_object(task),
                        .suffix = subresource,
                        .body = patch,
                        .cache = controller_cache(task->controller, task->watched),
                        .done = on_patched,
                    });
}
