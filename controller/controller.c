#include "controller/controller.h"

#include <stdlib.h>

#include "common/base/digest.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/kube/leader.h"
#include "common/model/configuration.h"
#include "common/model/names.h"
#include "controller/annotation_warnings.h"
#include "controller/liveness/agent_monitor.h"
#include "controller/reconcile.h"
#include "controller/runtime/informers.h"

#define CONCURRENT_INSTANCES 16
#define CONCURRENT_CONFIGURATIONS 4
#define MAX_BACKOFF_MS (30 * SECOND_MS)

struct cache *controller_cache(const struct controller *controller, enum watched watched)
{
    return informer_cache(controller->informers[watched]);
}

void controller_gather_brokers(const struct controller *controller, const struct object *owner,
                               enum broker_owner kind, const struct broker ***brokers,
                               size_t *count, struct broker_context *context)
{
    struct index_bucket named = index_get(&controller->brokers_by_owner, owner->key);

    for (size_t i = 0; i < named.count; i++) {
        const struct broker *broker = named.items[i];

        if (broker->owner != kind || controller->unwatched[broker->kind])
            continue;

        if (!text_equal(broker->owner_uid, owner->uid)) {
            /* A younger one may belong to a successor that our cache has yet to show. */
            if (context && broker->object.created_ms <= owner->created_ms)
                *ARRAY_APPEND(context->leftovers, context->leftover_count) = broker;
            continue;
        }

        *ARRAY_APPEND(*brokers, *count) = broker;
        if (broker->kind == BROKER_JOB && kind == OWNED_BY_INSTANCE)
            controller_gather_brokers(controller, &broker->object, OWNED_BY_JOB, brokers, count,
                                      NULL);
    }
    for (size_t i = 0; context && i < BROKER_KIND_COUNT; i++)
        context->unwatched[i] = controller->unwatched[i];
}

struct moment controller_now(void)
{
    return (struct moment){ .wall_ms = clock_wall_ms(), .steady_ms = clock_steady_ms() };
}

/* A controller that stands by is ready too, or a rolling update could never finish. */
const char *controller_why_not_ready(void *state)
{
    const struct controller *controller = state;

    for (size_t i = 0; i < WATCHED_COUNT; i++) {
        if (informer_problem(controller->informers[i]))
            return informer_problem(controller->informers[i]);
    }
    return kube_client_outage(controller->client);
}

void controller_settle(struct controller *controller)
{
    controller->settled_at_ms = clock_steady_ms() + controller->settings->settle_ms;
}

bool controller_leads(const struct controller *controller)
{
    return !controller->leader || leader_is_leading(controller->leader);
}

static bool is_held_up(const struct controller *controller)
{
    for (size_t i = 0; i < WATCHED_COUNT; i++) {
        if (informer_holds_up_work(controller->informers[i]))
            return true;
    }
    return kube_client_outage(controller->client) != NULL;
}

static void review_optional_watches(struct controller *controller)
{
    for (size_t i = 0; i < BROKER_KIND_COUNT; i++) {
        const char *problem = informer_problem(controller->informers[i]);

        if (!text_equal(problem, controller->unwatched[i])) {
            text_replace(&controller->unwatched[i], problem);
            queue_everything(controller);
        }
    }
}

void controller_review_activity(void *state)
{
    struct controller *controller = state;
    bool is_active =
        controller_leads(controller) && !controller->is_stopping && !is_held_up(controller);

    if (is_active)
        review_optional_watches(controller);
    if (is_active == controller->is_active)
        return;

    controller->is_active = is_active;
    workqueue_set_paused(controller->instance_queue, !is_active);
    workqueue_set_paused(controller->configuration_queue, !is_active);
    if (!is_active)
        return;

    /* Whatever kept us away may have kept the agents away too. */
    controller_settle(controller);
    agents_review_all(controller->agents);
    annotations_review_all(controller);
    log_info("in sync with the API server; reconciling");
}

bool controller_may_work(struct controller *controller, struct workqueue *queue, const char *key)
{
    /* The term may have run out while the process was stopped, with no timer run yet. */
    controller_review_activity(controller);
    if (controller->is_active)
        return true;

    workqueue_continue(queue, key);
    return false;
}

void controller_announce(struct controller *controller, struct event_subject subject,
                         const struct pending_events *events)
{
    cleanup_free char *field = text_lower_cased(subject.resource->kind);

    for (size_t i = 0; i < events->count; i++) {
        const struct pending_event *event = &events->items[i];

        log_info("event", field, subject.object->key, "reason", event->reason, "note", event->note);
        event_record(controller->events, subject, event->is_warning, event->reason, event->note);
    }
}

/* A request that has waited, as after Retry-After, must not outlast our term as leader. */
static bool may_send(void *context)
{
    struct controller *controller = context;

    controller_review_activity(controller);
    return controller->is_active;
}

static struct writer *writer_for(struct controller *controller, struct workqueue *queue)
{
    struct writer_options options = {
        .client = controller->client,
        .queue = queue,
        .may_send = may_send,
        .context = controller,
    };

    return writer_new(&options);
}

static struct workqueue *queue_new(struct controller *controller, const char *name,
                                   size_t concurrency, void (*work)(void *, const char *))
{
    struct workqueue_options options = {
        .name = name,
        .concurrency = concurrency,
        .max_backoff_ms = MAX_BACKOFF_MS,
        .work = work,
        .context = controller,
    };

    return workqueue_new(controller->loop, &options);
}

void *controller_start(const struct daemon_environment *environment, void *settings)
{
    struct controller *controller = NEW(struct controller);
    cleanup_free char *host = host_name();
    cleanup_free char *unique = random_hex(8);
    cleanup_free char *identity = xasprintf("%s_%s", host, unique);

    controller->settings = settings;
    controller->loop = environment->loop;
    controller->client = environment->client;
    controller->events = event_recorder_new(controller->client, CONTROLLER_NAME, host);
    controller->agents = agents_new(controller, environment->namespace);
    controller->instance_queue =
        queue_new(controller, "instances", CONCURRENT_INSTANCES, reconcile_instance);
    controller->configuration_queue =
        queue_new(controller, "configurations", CONCURRENT_CONFIGURATIONS, reconcile_configuration);
    controller->instance_writer = writer_for(controller, controller->instance_queue);
    controller->configuration_writer = writer_for(controller, controller->configuration_queue);
    watches_start(controller, environment->namespace);
    kube_client_on_outage_change(controller->client, controller_review_activity, controller);

    if (controller->settings->leader_elect) {
        struct leader_options options = {
            .namespace = environment->namespace,
            .name = CONTROLLER_LEASE,
            .identity = identity,
            .lease_ms = controller->settings->leader_lease_ms,
            .changed = controller_review_activity,
            .context = controller,
        };
        controller->leader = leader_new(controller->client, &options);
    }
    return controller;
}

void controller_stop(void *state, void (*stopped)(void *context), void *context)
{
    struct controller *controller = state;

    controller->is_stopping = true;
    controller_review_activity(controller);
    if (controller->leader)
        leader_resign(controller->leader, stopped, context);
    else
        stopped(context);
}

void controller_free(void *state)
{
    struct controller *controller = state;

    leader_free(controller->leader);
    watches_stop(controller);
    agents_free(controller->agents);
    workqueue_free(controller->instance_queue);
    workqueue_free(controller->configuration_queue);
    event_recorder_free(controller->events);
    writer_free(controller->instance_writer);
    writer_free(controller->configuration_writer);
    for (size_t i = 0; i < BROKER_KIND_COUNT; i++)
        free(controller->unwatched[i]);
    free(controller->logged_read_failure);
    free(controller);
}
