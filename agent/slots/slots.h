/* The agent as a device plugin: the state that this folder's files share. */
#pragma once

#include "agent/agent.h"
#include "agent/slots/device_set.h"
#include "common/base/index.h"
#include "common/model/agent_lease.h"

struct kubelet {
    struct agent *agent;
    char *plugin_directory;

    /* One for each Instance that this node is a member of, or holds a slot in. */
    struct table ledgers;
    struct index ledgers_by_configuration;
    struct workqueue *ledger_queue;
    char *logged_write_failure;

    struct plugins *plugins;
    struct allocations *allocations;
    struct usage *usage;
    struct pool_file *pool_file;
};

struct kubelet *kubelet_new(struct agent *agent);
void kubelet_free(struct kubelet *kubelet);

void kubelet_set_paused(struct kubelet *kubelet, bool paused);

/* The Instance, or what this node sees under its key, has changed. */
void kubelet_review(struct kubelet *kubelet, const char *instance_key);

/* Adds what keeps the Configuration's devices from Pods. */
void kubelet_describe(const struct kubelet *kubelet, struct discovery_report *report);

/* The devices behind the resource of an Instance or, if instance_key is NULL, of a Configuration.
 * It is empty unless that Configuration's devices may be given out here. Valid until the loop runs.
 */
struct device_set kubelet_device_set(const struct kubelet *kubelet, const char *configuration_key,
                                     const char *instance_key);

#define cleanup_device_set CLEANUP(device_set_done)

void device_set_done(struct device_set *set);
