#include "cli/commands.h"

#include "cli/controller_check.h"
#include "cli/holders.h"
#include "cli/target.h"
#include "cli/terminal.h"
#include "common/base/clock.h"

#include "cli/evictions.h"
#include "cli/successors.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/model/broker.h"
#include "common/model/names.h"
#include "common/model/node.h"
#include <stdlib.h>

struct drain {
    struct session *session;
    struct target target;
    struct informer *pods;
    struct informer *target_watch;
    struct informer *nodes; /* stays empty for who may not read them */

    struct strmap said; /* what was last said of each broker Pod, by key */
    size_t awaited;
    char *problem;

    struct waiting waiting;
    struct successors successors;
};

static void drain_done(struct drain *drain)
{
    strmap_done(&drain->said);
    free(drain->problem);
    waiting_done(&drain->waiting);
    successors_done(&drain->successors);
}

static bool drains_node(const struct drain *drain)
{
    return drain->target.namespace == NULL;
}

static int watch_brokers(struct drain *drain, struct error *err)
{
    const struct target *target = &drain->target;
    cleanup_free char *instance = name_as_label_value(target->name);
    cleanup_buffer struct buffer labels = { 0 };

    buffer_add(&labels, LABEL_CONTROLLER "=" LABEL_CONTROLLER_VALUE);
    if (!drains_node(drain))
        buffer_printf(&labels, "," LABEL_INSTANCE "=%s", instance);

    struct informer_options pods = { &broker_resources[BROKER_POD], target->namespace,
                                     labels.data };
    drain->pods = session_watch(drain->session, pods);
    return session_await_list(drain->session, drain->pods, err);
}

static int watch_target(struct drain *drain, struct error *err)
{
    const struct target *target = &drain->target;
    cleanup_free char *own_name = xasprintf("metadata.name=%s", target->name);
    cleanup_error struct error forbidden = { 0 };

    drain->target_watch = session_watch(
        drain->session, (struct informer_options){ target->resource, target->namespace,
                                                   .field_selector = own_name });
    drain->nodes = drains_node(drain)
                       ? drain->target_watch
                       : session_watch(drain->session, (struct informer_options){ &node_resource });

    session_await_list(drain->session, drain->nodes, &forbidden);
    return session_await_list(drain->session, drain->target_watch, err);
}

static bool was_called_off(const struct drain *drain)
{
    const void *target = cache_find(informer_cache(drain->target_watch), drain->target.namespace,
                                    drain->target.name);

    if (!target)
        return false;
    if (drains_node(drain))
        return ((const struct node *)target)->maintenance.state != MAINTENANCE_DRAINING;
    return ((const struct instance *)target)->maintenance.state != MAINTENANCE_DRAINING;
}

/* Only its kubelet can confirm that it has ended. The controller no longer counts it. */
static bool is_stranded(const struct drain *drain, const struct broker *pod)
{
    const struct node *node = cache_get(informer_cache(drain->nodes), pod->node);

    return pod->object.terminating && node && !node->ready;
}

static bool must_leave(const struct drain *drain, const struct broker *pod)
{
    if (broker_has_ended(pod))
        return false;
    if (drains_node(drain) && !text_equal(pod->node, drain->target.name))
        return false;

    return pod->owner == OWNED_BY_INSTANCE || pod->owner == OWNED_BY_JOB;
}

/* Says what has changed since the last time. */
static void report_progress(struct drain *drain)
{
    struct strmap said = { 0 };

    drain->awaited = 0;
    TABLE_FOREACH(entry, cache_objects(informer_cache(drain->pods))) {
        const struct broker *pod = table_value(entry);
        const char *state = pod->object.terminating ? "is terminating" : "has yet to leave";

        if (!must_leave(drain, pod))
            continue;

        if (is_stranded(drain, pod))
            state = "is deleted, but its node is not Ready and it may still run there";
        else
            drain->awaited++;

        strmap_set(&said, pod->object.key, state);
        if (!text_equal(strmap_get(&drain->said, pod->object.key), state))
            terminal_say(stdout, "broker %s %s", pod->object.key, state);
    }

    for (size_t i = 0; i < drain->said.count; i++) {
        if (!strmap_get(&said, drain->said.entries[i].key))
            terminal_say(stdout, "broker %s has left", drain->said.entries[i].key);
    }

    strmap_done(&drain->said);
    drain->said = said;

    const char *problem = informer_has_failed(drain->pods) ? informer_problem(drain->pods) : NULL;
    if (log_is_news(&drain->problem, problem) && problem)
        terminal_say(stderr, "warning: %s; retrying", problem);
}

static int await_brokers(struct drain *drain, struct error *err)
{
    for (report_progress(drain); drain->awaited > 0; report_progress(drain)) {
        successors_report_holdups(&drain->successors, &drain->waiting);
        if (was_called_off(drain))
            return error_set(err, "someone has ended the drain, and brokers are left");
        if (waiting_await_news(&drain->waiting, NEVER_MS, "brokers are left", err) < 0) {
            cleanup_free char *cause = STEAL(err->message);

            return error_set(err, "%s; the drain goes on, if a controller runs", cause);
        }
    }
    return 0;
}

static int await_successors(struct drain *drain, struct error *err)
{
    for (;;) {
        cleanup_strlist struct strlist lingering = { 0 };

        TABLE_FOREACH(entry, cache_objects(informer_cache(drain->pods))) {
            const struct broker *pod = table_value(entry);

            if (text_equal(pod->node, drain->target.name))
                strlist_add(&lingering, pod->object.uid);
        }
        if (successors_report(&drain->successors, &lingering, &drain->waiting) == 0)
            return 0;
        if (waiting_await_news(&drain->waiting, NEVER_MS,
                               "the brokers have left, but their successors are not Ready",
                               err) < 0)
            return -1;
    }
}

static int find_holders(const struct drain *drain, const struct json *drained,
                        struct holder_list *holders, struct error *err)
{
    if (drains_node(drain))
        return holders_find(drain->session, drain->target.name, NULL, holders, err);

    struct instance *instance = (struct instance *)instance_resource.parse(drained);
    cleanup_strlist struct strlist nodes = { 0 };
    int result = 0;

    instance_involved_nodes(instance, &nodes);
    for (size_t i = 0; result == 0 && i < nodes.count; i++)
        result = holders_find(drain->session, nodes.items[i], instance, holders, err);

    instance_resource.free(&instance->object);
    return result;
}

static int deal_with_holders(struct drain *drain, const struct json *drained,
                             struct holder_list *holders, struct error *err)
{
    cleanup_free char *resource = drains_node(drain) ? NULL : name_of_resource(drain->target.name);
    bool evicts = drain->session->options->evict;

    if (find_holders(drain, drained, holders, err) == 0)
        return evicts ? evict_holders(&drain->waiting, holders, resource, err) : 0;
    if (evicts)
        return error_wrap(err, "find the Pods to evict");
    terminal_say(stderr, "warning: cannot tell which other Pods hold a device: %s", err->message);
    return 0;
}

int command_drain(struct session *session, const struct strlist *arguments, struct error *err)
{
    CLEANUP(drain_done)
    struct drain drain = { .session = session, .waiting = waiting_begin(session) };
    CLEANUP(holder_list_done) struct holder_list holders = { 0 };
    const struct target *target = &drain.target;

    /* Before the change, so that even a broker that leaves at once is named. */
    if (target_parse(session, arguments->items[0], &drain.target, err) < 0 ||
        watch_brokers(&drain, err) < 0)
        return -1;
    if (drains_node(&drain) && successors_watch(session, target->name, &drain.successors, err) < 0)
        terminal_say(stderr, "warning: cannot wait for the brokers' successors: %s", err->message);

    cleanup_json struct json *drained =
        target_set_state(session, target, MAINTENANCE_DRAINING, err);

    if (!drained)
        return -1;
    terminal_say(stdout, "%s/%s draining", target->kind, target->name);
    controller_check_and_warn(session);

    if (watch_target(&drain, err) < 0 || await_brokers(&drain, err) < 0 ||
        deal_with_holders(&drain, drained, &holders, err) < 0 || await_successors(&drain, err) < 0)
        return -1;
    terminal_say(stdout, "%s/%s drained", target->kind, target->name);

    if (holders.count > 0)
        terminal_say(stdout, session->options->evict
                                 ? "These are not evicted, as no controller would replace them or "
                                   "their device is not known:"
                                 : "Other Pods are not evicted:");
    for (size_t i = 0; i < holders.count; i++)
        terminal_say(stdout, "  %s", holders.items[i].line);
    return 0;
}
