/* The agent's state, which its files share. */
#pragma once

#include "agent/discovery/handler.h"
#include "agent/inventory/seen_devices.h"
#include "agent/report/repairs.h"
#include "common/kube/informer.h"
#include "common/kube/workqueue.h"
#include "common/model/node.h"
#include "common/serve/daemon.h"

struct agent_settings {
    const char *node_name;
    int64_t lease_ms;
    const char *kubelet_directory;
    const char *probe_directory; /* NULL: no program may run */
    struct strlist secret_namespaces;
    struct discovery_settings discovery;
};

struct agent {
    const struct agent_settings *settings;
    struct event_base *loop;
    struct kube_client *client;
    struct discovery_tools tools;
    int64_t request_timeout_ms;

    struct informer *nodes; /* only our own */
    struct informer *configurations;
    struct informer *instances; /* only those with our member label */
    struct timer *sync;
    struct timer *trim;
    bool has_started; /* the discoveries have been matched to the caches once */
    bool is_stopping;
    bool node_is_missing;

    struct lease *lease;
    bool awaits_lease;
    bool had_clash;
    struct table discoveries; /* by Configuration key */
    struct seen_devices seen_devices;
    struct workqueue *queue;      /* of Instance keys */
    struct table report_problems; /* by Instance key */
    struct repairs repairs;
    bool has_doubts;
    struct kubelet *kubelet;
    struct prober *prober;
};

/* These four make the daemon. */
void *agent_start(const struct daemon_environment *environment, void *settings);
const char *agent_why_not_ready(void *state);
void agent_stop(void *state, void (*stopped)(void *context), void *context);
void agent_free(void *state);

/* Matches the discoveries to the caches, soon. */
void agent_sync_soon(void *agent);

/* The Instance, or what this node sees under its key, may have changed. */
void agent_review(void *agent, const char *instance_key);

/* The same, when it is this node that has news. */
void agent_review_news(void *agent, const char *instance_key);

/* NULL while our Node does not exist. */
const struct node *agent_node(const struct agent *agent);

/* The source's Configuration, or NULL if nothing may be reported for it. */
const struct configuration *agent_configuration_of(const struct agent *agent,
                                                   const struct device_source *source);

/* Puts an Instance from a reply into the cache, if our watch covers it. */
void agent_offer_instance(struct agent *agent, const struct json *instance);
