#include "agent/agent.h"

#include <malloc.h>
#include <stdlib.h>
#include <sys/param.h>

#include "agent/configurations/discoveries.h"
#include "agent/discovery/external/registry.h"
#include "agent/heartbeat/lease.h"
#include "agent/probe/prober.h"
#include "agent/report/reporter.h"
#include "agent/slots/slots.h"
#include "common/base/clock.h"
#include "common/base/descriptors.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "common/model/instance.h"
#include "common/model/names.h"

#define CONCURRENT_REPORTS 8
#define TRIM_DELAY_MS (10 * SECOND_MS)

/* Below this, a busy API server would look like a dead connection. */
#define MIN_REQUEST_TIMEOUT_MS (3 * SECOND_MS)

const struct node *agent_node(const struct agent *agent)
{
    return cache_get(informer_cache(agent->nodes), agent->settings->node_name);
}

const struct configuration *agent_configuration_of(const struct agent *agent,
                                                   const struct device_source *source)
{
    const struct configuration *configuration =
        cache_get(informer_cache(agent->configurations), source->configuration_key);

    if (!configuration || configuration->object.terminating ||
        !text_equal(configuration->object.uid, source->uid))
        return NULL;

    cleanup_free char *problem = configuration_problem(configuration);
    return problem ? NULL : configuration;
}

void agent_offer_instance(struct agent *agent, const struct json *instance)
{
    cleanup_free char *label = name_of_member_label(agent->settings->node_name);

    if (json_at(instance, "metadata", "labels", label))
        cache_offer(informer_cache(agent->instances), instance);
}

static void sync_with_caches(void *context)
{
    struct agent *agent = context;

    if (!informer_has_synced(agent->nodes) || agent->is_stopping)
        return;

    const struct node *node = agent_node(agent);
    if (!node && !agent->node_is_missing)
        log_warn("this Node does not exist, so nothing is reported; check --node-name", "node",
                 agent->settings->node_name);
    agent->node_is_missing = !node;
    lease_set_owner(agent->lease, node ? &node->object : NULL);

    bool can_report =
        node && informer_has_synced(agent->configurations) && informer_has_synced(agent->instances);
    if (can_report) {
        discoveries_sync(agent);
        agent->has_started = true;
    }
    workqueue_set_paused(agent->queue, !can_report || lease_clash(agent->lease));
    kubelet_set_paused(agent->kubelet, !can_report);
}

void agent_sync_soon(void *context)
{
    const struct agent *agent = context;

    timer_start_by(agent->sync, 0);
}

static void on_node(void *context, const struct object *old, const struct object *new)
{
    struct agent *agent = context;

    if (old && new &&
        ((const struct node *)old)->maintenance.state !=
            ((const struct node *)new)->maintenance.state)
        reporter_queue_all(agent, NULL);

    /* The controller is about to drop us everywhere, and we must not join again. */
    if (!new)
        workqueue_set_paused(agent->queue, true);
    agent_sync_soon(context);
}

static void on_configuration(void *context, const struct object *old, const struct object *new)
{
    if (configuration_spec_changed((const struct configuration *)old,
                                   (const struct configuration *)new))
        agent_sync_soon(context);
}

/* A burst of devices leaves holes in the heap, which a small machine has better uses for. */
static void give_back_memory(void *unused)
{
    malloc_trim(0);
}

void agent_review(void *context, const char *key)
{
    const struct agent *agent = context;

    prober_review(agent->prober, key);
    workqueue_add(agent->queue, key);
    kubelet_review(agent->kubelet, key);
    timer_start_by(agent->trim, TRIM_DELAY_MS);
}

void agent_review_news(void *context, const char *key)
{
    struct agent *agent = context;

    repairs_forget(&agent->repairs, key);
    agent_review(agent, key);
}

static void on_instance(void *context, const struct object *old, const struct object *new)
{
    const struct agent *agent = context;

    if (agent->has_doubts)
        lease_record_changed(agent->lease);
    agent_review(context, new ? new->key : old->key);
}

static void on_lease_renewed(void *context)
{
    struct agent *agent = context;

    if (agent->awaits_lease)
        reporter_queue_all(agent, NULL);
    agent->awaits_lease = false;

    repairs_age(&agent->repairs, clock_steady_ms());
    if (agent->had_clash != (lease_clash(agent->lease) != NULL))
        agent_sync_soon(agent);
    agent->had_clash = lease_clash(agent->lease) != NULL;
}

static struct informer *watch(struct agent *agent, struct informer_options options)
{
    options.max_backoff_ms = agent->settings->lease_ms / 4;
    options.state_changed = agent_sync_soon;
    options.context = agent;
    return informer_new(agent->client, &options);
}

static void start_watches(struct agent *agent)
{
    cleanup_free char *own_name = xasprintf("metadata.name=%s", agent->settings->node_name);
    cleanup_free char *own_label = name_of_member_label(agent->settings->node_name);

    agent->nodes =
        watch(agent, (struct informer_options){ &node_resource, .field_selector = own_name,
                                                .metadata_only = true, .changed = on_node });
    agent->configurations = watch(
        agent, (struct informer_options){ &configuration_resource, .changed = on_configuration });
    agent->instances =
        watch(agent, (struct informer_options){ &instance_resource, .label_selector = own_label,
                                                .changed = on_instance });
}

void *agent_start(const struct daemon_environment *environment, void *settings)
{
    struct agent *agent = NEW(struct agent);

    agent->settings = settings;
    agent->loop = environment->loop;
    agent->client = environment->client;
    agent->request_timeout_ms = MAX(agent->settings->lease_ms / 4, MIN_REQUEST_TIMEOUT_MS);
    agent->sync = timer_new(agent->loop, sync_with_caches, agent);
    agent->trim = timer_new(agent->loop, give_back_memory, NULL);
    discovery_tools_init(&agent->tools, agent->loop, &agent->settings->discovery);
    registry_serve(agent->tools.registry, agent->loop, discoveries_on_handlers_changed, agent);
    descriptor_limit_raise();
    start_watches(agent);

    struct workqueue_options queue = {
        .name = "reports",
        .concurrency = CONCURRENT_REPORTS,
        .max_backoff_ms = agent->settings->lease_ms / 4,
        .work = reporter_work,
        .context = agent,
    };
    agent->queue = workqueue_new(agent->loop, &queue);

    struct lease_options lease = {
        .namespace = environment->namespace,
        .node = agent->settings->node_name,
        .duration_ms = agent->settings->lease_ms,
        .request_timeout_ms = agent->request_timeout_ms,
        .describe = discoveries_describe,
        .renewed = on_lease_renewed,
        .context = agent,
    };
    agent->lease = lease_new(agent->client, &lease);

    agent->seen_devices = (struct seen_devices){
        .node = agent->settings->node_name,
        .instances = informer_cache(agent->instances),
        .changed = agent_review_news,
        .context = agent,
    };
    agent->repairs.lease_ms = agent->settings->lease_ms;
    agent->kubelet = kubelet_new(agent);
    agent->prober = prober_new(agent);
    return agent;
}

const char *agent_why_not_ready(void *state)
{
    const struct agent *agent = state;
    const struct informer *informers[] = { agent->nodes, agent->configurations, agent->instances };

    for (size_t i = 0; i < ARRAY_LEN(informers); i++) {
        if (informer_problem(informers[i]))
            return informer_problem(informers[i]);
    }
    if (!agent_node(agent))
        return "this agent's Node does not exist";
    if (lease_clash(agent->lease))
        return lease_clash(agent->lease);
    return lease_is_fresh(agent->lease) ? NULL : "the agent's Lease is not renewed";
}

/* Its entries stay: if it is back within a lease duration, nobody need have noticed. */
void agent_stop(void *state, void (*stopped)(void *context), void *context)
{
    struct agent *agent = state;

    agent->is_stopping = true;
    workqueue_set_paused(agent->queue, true);
    lease_stop(agent->lease, stopped, context);
}

void agent_free(void *state)
{
    struct agent *agent = state;

    prober_free(agent->prober);
    kubelet_free(agent->kubelet);
    discoveries_stop(agent);
    seen_devices_done(&agent->seen_devices);
    lease_free(agent->lease);
    table_done(&agent->report_problems, report_problem_free);
    repairs_done(&agent->repairs);
    workqueue_free(agent->queue);
    informer_free(agent->nodes);
    informer_free(agent->configurations);
    informer_free(agent->instances);
    timer_free(agent->sync);
    timer_free(agent->trim);
    discovery_tools_done(&agent->tools);
    free(agent);
}
