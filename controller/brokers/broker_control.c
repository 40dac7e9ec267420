#include "controller/brokers/broker_control.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "common/kube/patch.h"
#include "common/model/names.h"

static const enum kube_verb verbs[] = {
    [BROKER_CREATE] = KUBE_CREATE,
    [BROKER_DELETE] = KUBE_DELETE,
    [BROKER_UPDATE] = KUBE_JSON_PATCH,
    [BROKER_ADOPT] = KUBE_MERGE_PATCH,
};

static struct broker_backoff *backoff_of(const struct task *task)
{
    if (task->watched == WATCHED_INSTANCES) {
        struct instance_state *state = table_get(&task->controller->instance_states, task->key);
        return &state->memory.backoff;
    }

    struct configuration_state *state =
        table_get(&task->controller->configuration_states, task->key);
    return &state->backoff;
}

/* Concurrent placements must see each other, or they all pick the same emptiest node. */
static const char *node_being_burdened(const struct broker_action *action)
{
    return action->verb == BROKER_CREATE ? action->node : NULL;
}

static void describe_success(struct task *task)
{
    const struct broker_action *action = &task->action;
    cleanup_free char *what =
        xasprintf("%s %s%s%s", broker_resources[action->kind].kind, action->name,
                  action->node ? " on " : "", text_or(action->node, ""));

    if (action->verb == BROKER_CREATE)
        events_add(&task->events, false, "BrokerCreated", "Created %s.", what);
    else if (action->verb == BROKER_DELETE)
        events_add(&task->events, false, "BrokerDeleted", "Deleted %s because %s.", what,
                   action->why);
    else if (action->verb == BROKER_UPDATE)
        events_add(&task->events, false, "BrokerUpdated", "Updated %s to its edited spec.", what);
}

static struct cache *cache_of(const struct task *task)
{
    return controller_cache(task->controller, (enum watched)task->action.kind);
}

static void end_refused(struct task *task, const struct write_result *result, const char *refusal)
{
    const struct broker_action *action = &task->action;
    cleanup_free char *target = broker_write_target(action->verb, action->kind, action->name);

    task_free(task);
    writer_end_run_refused(result, target, refusal);
}

/* Without an answer it backs off like a refusal: the status must still be written. */
static void end(struct task *task, const struct write_result *result)
{
    if (result->outcome == WRITE_INTERRUPTED && result->reply->status == KUBE_NO_ANSWER)
        end_refused(task, result, NULL);
    else
        task_end(task, result);
}

static void on_relabelled(void *context, const struct write_result *result)
{
    end(context, result);
}

static const char *find_label_undone(const struct json *stored)
{
    if (text_equal(json_text_at(stored, "metadata", "labels", LABEL_CONTROLLER),
                   LABEL_CONTROLLER_VALUE))
        return NULL;
    return "it exists, but its label " LABEL_CONTROLLER "=" LABEL_CONTROLLER_VALUE
           " does not stick, so Vigla cannot watch it; does a mutating webhook replace its labels?";
}

/* Ours after all: it has lost the label that we watch by, or an unanswered create did land. */
static void relabel(struct task *task, const struct json *existing)
{
    const struct broker_action *action = &task->action;
    CLEANUP(object_done) struct object object = { 0 };
    cleanup_free char *target = broker_write_target(action->verb, action->kind, action->name);

    object_init(&object, existing);
    cleanup_json struct json *patch = merge_patch_new(&object);
    json_set(json_get(patch, "metadata"), "labels",
             json_copy(json_at(action->body, "metadata", "labels")));

    broker_backoff_note_namesake(backoff_of(task), action->name, NAMESAKE_UNLABELLED);
    task_send(task, (struct write){
                        .target = target,
                        .verb = KUBE_MERGE_PATCH,
                        .resource = &broker_resources[action->kind],
                        .object = &object,
                        .body = patch,
                        .cache = cache_of(task),
                        .find_undone = find_label_undone,
                        .done = on_relabelled,
                    });
}

static void on_namesake_read(void *context, const struct write_result *result)
{
    struct task *task = context;
    const struct object *owner = task_object(task);
    const struct json *existing = result->reply->body;

    if (!owner || kube_object_is_gone(result->reply)) {
        task_end(task, result);
    } else if (result->outcome != WRITE_SUCCEEDED) {
        end_refused(task, result,
                    kube_failure_is_notable(result->reply) ? result->reply->message : NULL);
    } else if (!text_equal(json_text_at(controller_reference(existing), "uid"), owner->uid)) {
        bool is_terminating = json_at(existing, "metadata", "deletionTimestamp") != NULL;
        cleanup_free char *refusal =
            xasprintf("one of that name %s, and this %s does not own it",
                      is_terminating ? "is still terminating" : "exists",
                      task->watched == WATCHED_INSTANCES ? "Instance" : "Configuration");

        broker_backoff_note_namesake(backoff_of(task), task->action.name, NAMESAKE_FOREIGN);
        end_refused(task, result, refusal);
    } else if (find_label_undone(existing)) {
        relabel(task, existing);
    } else {
        /* The watch is about to show it, if the cache has not taken it now. */
        cache_offer(cache_of(task), existing);
        end_refused(task, result, NULL);
    }
}

static void on_written(void *context, const struct write_result *result)
{
    struct task *task = context;
    const struct broker_action *action = &task->action;
    const struct object *owner = task_object(task);

    index_remove(&task->controller->pods_by_node, node_being_burdened(action), task);
    if (owner && text_equal(json_text_at(result->reply->body, "reason"), "AlreadyExists")) {
        task_send(task, (struct write){
                            .verb = KUBE_GET,
                            .resource = &broker_resources[action->kind],
                            .namespace = owner->namespace,
                            .name = action->name,
                            .done = on_namesake_read,
                        });
        return;
    }

    if (owner && kube_succeeded(result->reply)) {
        if (action->verb == BROKER_CREATE && find_label_undone(result->reply->body))
            broker_backoff_note_namesake(backoff_of(task), action->name, NAMESAKE_UNLABELLED);
        describe_success(task);
        task_announce(task);
    }
    end(task, result);
}

static void remember_intent(const struct task *task)
{
    const struct broker_action *action = &task->action;

    if (action->verb == BROKER_DELETE)
        broker_backoff_note_deleting(backoff_of(task), action->name, action->object->uid);

    if (action->gives_up_on_node) {
        struct instance_state *state = table_get(&task->controller->instance_states, task->key);
        instance_memory_member(&state->memory, action->node)->unschedulable = true;
    }
    index_add(&task->controller->pods_by_node, node_being_burdened(action), task);
}

void broker_write(struct task *task, struct broker_action *action)
{
    cleanup_free char *target = broker_write_target(action->verb, action->kind, action->name);
    enum broker_verb verb = action->verb;

    task->action = *action;
    *action = (struct broker_action){ 0 };
    remember_intent(task);

    /* Without strict validation a misspelt field is dropped in silence. */
    task_send(task, (struct write){
                        .target = target,
                        .verb = verbs[verb],
                        .resource = &broker_resources[task->action.kind],
                        .object = STEAL(task->action.object),
                        .namespace = task_object(task)->namespace,
                        .suffix = verb == BROKER_DELETE ? "" : "?fieldValidation=Strict",
                        .body = task->action.body,
                        .cache = cache_of(task),
                        .done = on_written,
                    });
}
