/* The controller's state, which its files share. All of it can be rebuilt from the API server. */
#pragma once

#include "common/base/index.h"
#include "common/kube/events.h"
#include "common/kube/informer.h"
#include "common/kube/writer.h"
#include "common/serve/daemon.h"
#include "controller/membership/snapshot.h"
#include "controller/status/condition_builder.h"
#include "controller/status/events.h"

#define CONTROLLER_NAME "vigla-controller"

struct controller_settings {
    int64_t grace_ms;
    int64_t settle_ms;
    bool leader_elect;
    int64_t leader_lease_ms;
};

/* The first three are also the values of enum broker_kind. */
enum watched {
    WATCHED_PODS = BROKER_POD,
    WATCHED_JOBS = BROKER_JOB,
    WATCHED_SERVICES = BROKER_SERVICE,
    WATCHED_INSTANCES,
    WATCHED_CONFIGURATIONS,
    WATCHED_NODES,
    WATCHED_LEASES,
    WATCHED_COUNT,
};

/* One for each cached Instance. */
struct instance_state {
    struct instance_memory memory;
    bool status_is_due; /* as of its last plan */

    /* Its part in the roll, as of its last plan; see roll.h. */
    bool is_planned;
    bool blocks_rollout;
    bool wants_rollout_turn;
    bool has_rollout_turn;
};

/* One for each cached Configuration. */
struct configuration_state {
    struct broker_backoff backoff;
    struct admission admission;
    int64_t edited_ms;
    int64_t status_written_ms;
};

struct controller {
    const struct controller_settings *settings;
    struct event_base *loop;
    struct kube_client *client;
    struct leader *leader; /* NULL without an election */
    struct event_recorder *events;
    struct agents *agents;

    struct informer *informers[WATCHED_COUNT];
    struct index instances_by_configuration;
    struct index instances_by_node; /* members, and holders of slots */
    struct index brokers_by_owner;
    struct index pods_by_node; /* broker Pods, and those that are being created */
    struct index terminating_pods_by_node;
    struct strlist closed_nodes; /* by vigla/state; sorted */
    struct table instance_states;
    struct table configuration_states;

    struct workqueue *instance_queue;
    struct workqueue *configuration_queue;
    struct writer *instance_writer;
    struct writer *configuration_writer;
    char *unwatched[BROKER_KIND_COUNT]; /* why each such kind is not followed; else NULL */
    bool is_active;                     /* it leads, and its caches follow the API server */
    bool is_stopping;
    int64_t settled_at_ms; /* steady clock */
    char *logged_read_failure;
};

/* These four make the daemon. */
void *controller_start(const struct daemon_environment *environment, void *settings);
const char *controller_why_not_ready(void *state);
void controller_stop(void *state, void (*stopped)(void *context), void *context);
void controller_free(void *state);

bool controller_leads(const struct controller *controller);
/* For the settle time from now, no agent is lost and no deadline expires. */
void controller_settle(struct controller *controller);

/* Starts or pauses all work, after a change in leadership or in the state of the watches. */
void controller_review_activity(void *state);

/* For the start of each piece of work. If false, the key has been put back. */
bool controller_may_work(struct controller *controller, struct workqueue *queue, const char *key);

struct cache *controller_cache(const struct controller *controller, enum watched watched);

/* Adds what the owner has to the array, with the Pods of its Jobs; and fills in the leftovers and
 * the unwatched kinds, unless context is NULL. The caller frees both arrays. */
void controller_gather_brokers(const struct controller *controller, const struct object *owner,
                               enum broker_owner kind, const struct broker ***brokers,
                               size_t *count, struct broker_context *context);
struct moment controller_now(void);

/* Logs each event and records it as an Event. */
void controller_announce(struct controller *controller, struct event_subject subject,
                         const struct pending_events *events);
