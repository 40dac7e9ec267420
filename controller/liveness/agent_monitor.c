#include "controller/liveness/agent_monitor.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "common/model/names.h"
#include "controller/runtime/informers.h"

#define CONFIRM_RETRY_MS (2 * SECOND_MS)

/* An API server that keeps us waiting this long may have kept the agent waiting too. */
#define SLOW_READ_MS (2 * SECOND_MS)

struct agent {
    struct agents *agents;
    char *node;
    const struct agent_lease *lease; /* borrowed from the cache, or NULL */
    struct heartbeat heartbeat;
    bool node_deleted;

    /* As of the last review. */
    enum agent_state state;
    bool is_counted;
    bool is_silent;

    struct timer *review;
    struct kube_call *read;
    int64_t read_sent_ms;
    int64_t next_read_ms;
};

struct agents {
    struct controller *controller;
    char *lease_namespace;
    struct table by_node;
    size_t counted; /* those that have a Lease and a Node */
    size_t silent;  /* of them */
};

static const struct node *cached_node(const struct agents *agents, const char *name)
{
    return cache_get(controller_cache(agents->controller, WATCHED_NODES), name);
}

static void agent_free(void *value)
{
    struct agent *agent = value;

    kube_cancel(agent->read);
    timer_free(agent->review);
    free(agent->node);
    free(agent);
}

bool agents_most_are_lost(const struct agents *agents)
{
    return most_agents_are_silent(agents->silent, agents->counted);
}

static void count(struct agent *agent, bool is_counted, bool is_silent)
{
    struct agents *agents = agent->agents;
    struct controller *controller = agents->controller;
    bool most_were_lost = agents_most_are_lost(agents);

    agents->counted -= agent->is_counted ? 1 : 0;
    agents->silent -= agent->is_silent ? 1 : 0;
    agent->is_counted = is_counted;
    agent->is_silent = is_counted && is_silent;
    agents->counted += agent->is_counted ? 1 : 0;
    agents->silent += agent->is_silent ? 1 : 0;

    if (most_were_lost == agents_most_are_lost(agents))
        return;

    /* Agents come back one by one. The first must not end the hold for those just behind. */
    if (most_were_lost)
        controller_settle(controller);
    queue_instances_in_grace(controller);
}

static void end_read(struct agent *agent, const struct kube_reply *reply)
{
    bool was_answered = kube_succeeded(reply) || kube_object_is_gone(reply);

    agent->read = NULL;
    if (!was_answered && kube_failure_is_notable(reply) &&
        log_is_news(&agent->agents->controller->logged_read_failure, reply->message))
        log_warn("cannot check on an agent; retrying", "node", agent->node, "error",
                 reply->message);
    agent->next_read_ms = clock_steady_ms() + CONFIRM_RETRY_MS;
    timer_start(agent->review, 0);
}

static void on_node_read(void *context, const struct kube_reply *reply)
{
    struct agent *agent = context;
    struct controller *controller = agent->agents->controller;

    end_read(agent, reply);
    if (kube_succeeded(reply)) {
        cache_offer(controller_cache(controller, WATCHED_NODES), reply->body);
    } else if (kube_object_is_gone(reply)) {
        log_info("Node does not exist; dropping it from its Instances", "node", agent->node);
        agent->node_deleted = true;
        queue_instances_of_node(controller, agent->node);
    }
}

static void on_lease_read(void *context, const struct kube_reply *reply)
{
    struct agent *agent = context;
    struct controller *controller = agent->agents->controller;
    const char *version = json_text_at(reply->body, "metadata", "resourceVersion");
    bool is_unchanged =
        agent->lease
            ? kube_succeeded(reply) && text_equal(version, agent->lease->object.resource_version)
            : kube_object_is_gone(reply);

    end_read(agent, reply);
    if (clock_steady_ms() - agent->read_sent_ms > SLOW_READ_MS)
        controller_settle(controller);
    else if (is_unchanged)
        heartbeat_confirm_lost(&agent->heartbeat);
    else if (kube_succeeded(reply))
        cache_offer(controller_cache(controller, WATCHED_LEASES), reply->body);
}

static void read_uncached(struct agent *agent, const char *path,
                          void (*done)(void *, const struct kube_reply *))
{
    struct kube_request request = { .path = path, .done = done, .context = agent };

    agent->read_sent_ms = clock_steady_ms();
    agent->read = kube_send(agent->agents->controller->client, &request);
}

static void confirm_suspicions(struct agent *agent, bool is_member, struct moment now,
                               int64_t *recheck_ms)
{
    const struct agents *agents = agent->agents;
    bool node_is_missing = is_member && !agent->node_deleted && !cached_node(agents, agent->node);
    bool agent_is_missing = !agent->heartbeat.lost &&
                            heartbeat_is_overdue(&agent->heartbeat, now, recheck_ms) &&
                            moment_reached(now, agents->controller->settled_at_ms, recheck_ms);

    if (agent->read || !(node_is_missing || agent_is_missing) ||
        !moment_reached(now, agent->next_read_ms, recheck_ms))
        return;

    if (node_is_missing) {
        cleanup_free char *path = resource_path(&node_resource, NULL, agent->node);
        read_uncached(agent, path, on_node_read);
    } else {
        cleanup_free char *name = name_of_agent_lease(agent->node);
        cleanup_free char *path =
            resource_path(&agent_lease_resource, agents->lease_namespace, name);
        read_uncached(agent, path, on_lease_read);
    }
}

static void announce_state(struct agent *agent, enum agent_state state)
{
    struct controller *controller = agent->agents->controller;

    if (state == agent->state)
        return;

    if (state == AGENT_LOST && agent->lease)
        log_warn("agent is lost: its Lease has stopped changing", "node", agent->node);
    else if (state == AGENT_LOST)
        log_warn("agent is lost: it has no Lease here; if it runs, check its --namespace", "node",
                 agent->node, "namespace", agent->agents->lease_namespace);
    else if (agent->state == AGENT_LOST)
        log_info("agent is back", "node", agent->node);

    agent->state = state;
    queue_instances_of_node(controller, agent->node);
    queue_all_configurations(controller);
}

static void review(void *context)
{
    struct agent *agent = context;
    struct agents *agents = agent->agents;
    struct controller *controller = agents->controller;
    bool is_member = index_get(&controller->instances_by_node, agent->node).count > 0;
    bool has_node = cached_node(agents, agent->node) != NULL;
    struct moment now = controller_now();
    int64_t recheck_ms = NEVER_MS;

    count(agent, agent->lease && has_node,
          heartbeat_is_overdue(&agent->heartbeat, now, &recheck_ms));
    if (!agent->lease && !is_member) {
        agent_free(table_remove(&agents->by_node, agent->node));
        return;
    }

    if (has_node)
        agent->node_deleted = false;
    if (controller->is_active)
        confirm_suspicions(agent, is_member, now, &recheck_ms);
    announce_state(agent, heartbeat_state(&agent->heartbeat, now, &recheck_ms));
    timer_start_by(agent->review, moment_delay_until(now, recheck_ms));
}

static struct agent *agent_for(struct agents *agents, const char *node)
{
    struct agent *agent = table_get(&agents->by_node, node);

    if (!agent) {
        agent = NEW(struct agent);
        agent->agents = agents;
        agent->node = xstrdup(node);
        agent->review = timer_new(agents->controller->loop, review, agent);
        heartbeat_init(&agent->heartbeat, 0, clock_steady_ms());
        table_put(&agents->by_node, node, agent);
    }
    return agent;
}

struct agents *agents_new(struct controller *controller, const char *lease_namespace)
{
    struct agents *agents = NEW(struct agents);

    agents->controller = controller;
    agents->lease_namespace = xstrdup(lease_namespace);
    return agents;
}

void agents_free(struct agents *agents)
{
    if (!agents)
        return;

    table_done(&agents->by_node, agent_free);
    free(agents->lease_namespace);
    free(agents);
}

void agents_saw_lease(struct agents *agents, const char *node, const struct agent_lease *old,
                      const struct agent_lease *new)
{
    struct controller *controller = agents->controller;
    struct agent *agent = agent_for(agents, node);
    bool was_heard = heartbeat_was_heard(&agent->heartbeat);

    /* A Lease in the first list may have been there for years. */
    if (!new)
        heartbeat_lease_deleted(&agent->heartbeat, clock_steady_ms());
    else if (old || informer_has_synced(controller->informers[WATCHED_LEASES]))
        heartbeat_renewed(&agent->heartbeat, new->duration_ms, clock_steady_ms());
    else
        heartbeat_init(&agent->heartbeat, new->duration_ms, clock_steady_ms());

    if (was_heard != heartbeat_was_heard(&agent->heartbeat))
        queue_all_configurations(controller);

    /* An answer that is on its way would be about the past. */
    kube_cancel(STEAL(agent->read));
    agent->lease = new;
    timer_start(agent->review, 0);
}

void agents_saw_activity(struct agents *agents, const char *node)
{
    struct agent *agent = agent_for(agents, node);

    heartbeat_doubt(&agent->heartbeat);

    /* Or it would be lost again at once, report again, and so on without pause. */
    if (!agent->lease)
        heartbeat_init(&agent->heartbeat, 0, clock_steady_ms());
    agent->node_deleted = false;
    kube_cancel(STEAL(agent->read));
    timer_start(agent->review, 0);
}

void agents_review(struct agents *agents, const char *node)
{
    const struct agent *agent = table_get(&agents->by_node, node);

    if (agent)
        timer_start(agent->review, 0);
}

void agents_review_all(struct agents *agents)
{
    TABLE_FOREACH(entry, &agents->by_node)
        agents_review(agents, table_key(entry));
}

struct node_view agents_view(const struct agents *agents, const char *node)
{
    const struct agent *agent = table_get(&agents->by_node, node);
    struct node_view view = {
        .name = node,
        .node = cached_node(agents, node),
        .broker_count = index_get(&agents->controller->pods_by_node, node).count,
    };
    int64_t unused = NEVER_MS;

    if (agent) {
        view.lease = agent->lease;
        view.deleted = agent->node_deleted && !view.node;
        view.agent = heartbeat_state(&agent->heartbeat, controller_now(), &unused);
    }
    return view;
}

static int compare_node_names(const void *a, const void *b)
{
    const struct agent_view *left = a;
    const struct agent_view *right = b;

    return strcmp(left->node->object.name, right->node->object.name);
}

struct agent_view *agents_fleet(const struct agents *agents, size_t *ret_count)
{
    struct agent_view *views = NULL;

    *ret_count = 0;
    TABLE_FOREACH(entry, &agents->by_node) {
        const struct agent *agent = table_value(entry);
        const struct node *node = cached_node(agents, agent->node);

        if (node && agent->lease)
            *ARRAY_APPEND(views, *ret_count) = (struct agent_view){
                .node = node,
                .lease = agent->lease,
                .is_lost = agent->heartbeat.lost,
                .was_heard = heartbeat_was_heard(&agent->heartbeat),
            };
    }
    ARRAY_SORT(views, *ret_count, compare_node_names);
    return views;
}
