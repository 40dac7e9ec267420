#include "controller/broker_writer.h"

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

static struct attempts *attempts_of(const struct task *task)
{
    if (task->watched == WATCHED_INSTANCES) {
        struct instance_state *state = table_get(&task->controller->instance_states, task->key);
        return &state->memory.attempts;
    }

    struct configuration_state *state =
        table_get(&task->controller->configuration_states, task->key);
    return &state->attempts;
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
        notices_add(&task->notices, false, "BrokerCreated", "Created %s.", what);
    else if (action->verb == BROKER_DELETE)
        notices_add(&task->notices, false, "BrokerDeleted", "Deleted %s because %s.", what,
                    action->why);
    else if (action->verb == BROKER_UPDATE)
        notices_add(&task->notices, false, "BrokerUpdated", "Updated %s to its edited spec.", what);
}

static void note_success(struct task *task, const struct object *owner,
                         const struct kube_reply *reply)
{
    const struct broker_action *action = &task->action;
    struct cache *cache = controller_cache(task->controller, (enum watched)action->kind);
    bool is_terminating = json_at(reply->body, "metadata", "deletionTimestamp") != NULL;

    attempts_clear_failure(attempts_of(task), action->name);
    if (action->verb == BROKER_DELETE && !is_terminating) {
        cleanup_free char *key = object_key(owner->namespace, action->name);
        cache_forget(cache, key, action->uid);
    } else {
        cache_offer(cache, reply->body);
    }

    if (kube_succeeded(reply)) {
        describe_success(task);
        task_announce(task);
    }
}

static void note_failure(const struct task *task, const struct kube_reply *reply)
{
    bool is_refusal = reply->status != KUBE_NO_ANSWER && reply->status != KUBE_CONFLICT;

    /* The resource backs off, not the key: the status must still be written. */
    attempts_note_failure(attempts_of(task), task->action.name, is_refusal ? reply->message : NULL,
                          clock_steady_ms());
    if (task->action.verb != BROKER_CREATE)
        controller_log_write_failure(task->controller, task->action.name, reply);
}

static void on_written(void *context, const struct kube_reply *reply)
{
    struct task *task = context;
    const struct object *owner = task_object(task);
    bool was_gone = task->action.verb == BROKER_DELETE && kube_object_is_gone(reply);

    if (owner && (kube_succeeded(reply) || was_gone))
        note_success(task, owner, reply);
    else if (owner)
        note_failure(task, reply);
    task_continue(task);
}

/* The caller owns the result. */
static char *path_of(const struct task *task, const char *name)
{
    return resource_path(&broker_resources[task->action.kind], task_object(task)->namespace, name);
}

/* Ours after all: it has lost the label that we watch by, or an unanswered create did land. */
static void reclaim(struct task *task, const struct json *existing)
{
    CLEANUP(object_done) struct object object = { 0 };
    cleanup_free char *path = path_of(task, task->action.name);

    object_init(&object, existing);
    cleanup_json struct json *patch = merge_patch_new(&object);
    manifest_set_label(patch, LABEL_CONTROLLER, LABEL_CONTROLLER_VALUE);
    task->action.verb = BROKER_ADOPT;
    task_send(task, KUBE_MERGE_PATCH, path, patch, on_written);
}

static void on_namesake_read(void *context, const struct kube_reply *reply)
{
    struct task *task = context;
    const struct object *owner = task_object(task);
    bool is_terminating = json_at(reply->body, "metadata", "deletionTimestamp") != NULL;

    if (!owner || kube_object_is_gone(reply)) {
        task_continue(task);
    } else if (!kube_succeeded(reply)) {
        on_written(task, reply);
    } else if (text_equal(json_text_at(controller_reference(reply->body), "uid"), owner->uid)) {
        reclaim(task, reply->body);
    } else {
        cleanup_free char *refusal =
            xasprintf("one of that name %s, and this %s does not own it",
                      is_terminating ? "is still terminating" : "exists",
                      task->watched == WATCHED_INSTANCES ? "Instance" : "Configuration");

        attempts_note_name_taken(attempts_of(task), task->action.name, refusal, clock_steady_ms());
        task_continue(task);
    }
}

static void on_reply(void *context, const struct kube_reply *reply)
{
    struct task *task = context;

    index_remove(&task->controller->pods_by_node, node_being_burdened(&task->action), task);
    if (!task_object(task) || !text_equal(json_text_at(reply->body, "reason"), "AlreadyExists")) {
        on_written(task, reply);
        return;
    }

    cleanup_free char *path = path_of(task, task->action.name);
    task_send(task, KUBE_GET, path, NULL, on_namesake_read);
}

static void remember_intent(const struct task *task)
{
    const struct broker_action *action = &task->action;

    if (action->verb == BROKER_DELETE)
        attempts_note_deleting(attempts_of(task), action->name, action->uid);

    if (action->gives_up_on_node) {
        struct instance_state *state = table_get(&task->controller->instance_states, task->key);
        instance_memory_member(&state->memory, action->node)->unschedulable = true;
    }
    index_add(&task->controller->pods_by_node, node_being_burdened(action), task);
}

void broker_write(struct task *task, struct broker_action *action)
{
    enum broker_verb verb = action->verb;

    task->action = *action;
    *action = (struct broker_action){ 0 };
    remember_intent(task);

    /* Without strict validation a misspelt field is dropped in silence. */
    cleanup_free char *target = path_of(task, verb == BROKER_CREATE ? NULL : task->action.name);
    cleanup_free char *path =
        xasprintf("%s%s", target, verb == BROKER_DELETE ? "" : "?fieldValidation=Strict");
    task_send(task, verbs[verb], path, task->action.body, on_reply);
}
