#include "controller/broker_writer.h"

#include <stdlib.h>

#include "common/base/text.h"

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

/* The caller owns the result, which is NULL if the API server did not refuse. */
static char *describe_refusal(const struct task *task, const struct kube_reply *reply)
{
    if (text_equal(json_text_at(reply->body, "reason"), "AlreadyExists"))
        return xasprintf("one of that name exists, and this %s does not own it",
                         task->watched == WATCHED_INSTANCES ? "Instance" : "Configuration");
    if (reply->status == KUBE_NO_ANSWER || reply->status == KUBE_CONFLICT)
        return NULL;
    return xstrdup(reply->message);
}

static void on_reply(void *context, const struct kube_reply *reply)
{
    struct task *task = context;
    const struct broker_action *action = &task->action;
    const struct object *owner = task_object(task);
    bool was_gone = action->verb == BROKER_DELETE && kube_object_is_gone(reply);

    index_remove(&task->controller->pods_by_node, node_being_burdened(action), task);

    if (owner && (kube_succeeded(reply) || was_gone)) {
        note_success(task, owner, reply);
    } else if (owner) {
        /* The resource backs off, not the key: the status must still be written. */
        cleanup_free char *refusal = describe_refusal(task, reply);
        attempts_note_failure(attempts_of(task), action->name, refusal, clock_steady_ms());
        if (action->verb != BROKER_CREATE)
            controller_log_write_failure(task->controller, action->name, reply);
    }
    task_continue(task);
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
    bool creates = action->verb == BROKER_CREATE;
    cleanup_free char *object_path =
        resource_path(&broker_resources[action->kind], task_object(task)->namespace,
                      creates ? NULL : action->name);

    /* Without this a misspelt field is dropped in silence. */
    cleanup_free char *path = xasprintf(
        "%s%s", object_path, action->verb == BROKER_DELETE ? "" : "?fieldValidation=Strict");

    task->action = *action;
    *action = (struct broker_action){ 0 };
    remember_intent(task);
    task_send(task, verbs[task->action.verb], path, task->action.body, on_reply);
}
