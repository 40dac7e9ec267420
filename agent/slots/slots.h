/* Keeps this node's ledgers, one per Instance, in step with deviceUsage and with the Pods that hold
 * their slots. It does not know who asks for a slot; see allocations.h for that. */
#pragma once

#include "agent/heartbeat/lease.h"
#include "agent/inventory/inventory.h"
#include "agent/slots/device_set.h"
#include "common/base/index.h"
#include "common/net/dialer.h"

struct slots;

/* What it points to is borrowed. */
struct slots_options {
    struct inventory *inventory;
    struct lease *lease;
    struct kube_client *client;
    struct cache *instances;
    struct dialer *dialer;
    const char *kubelet_directory;
    const char *state_directory;
    int64_t request_timeout_ms;
    int64_t max_backoff_ms;
};

struct slots_listener {
    /* The ledger or its device has changed, or a write of it has failed. */
    void (*changed)(void *context, const struct ledger *ledger);

    /* The slots that Pods already use are claimed, so others may be given out. May be NULL. */
    void (*ready)(void *context);
    void *context;
};

/* It starts paused. */
struct slots *slots_new(const struct slots_options *options);
void slots_free(struct slots *slots);

void slots_set_paused(struct slots *slots, bool paused);
void slots_listen(struct slots *slots, const struct slots_listener *listener);

/* The devices behind the resource of an Instance or, if instance_key is NULL, of a Configuration.
 * It is empty unless that Configuration's devices may be given out here. Valid until the loop runs.
 */
struct device_set slots_device_set(const struct slots *slots, const char *configuration_key,
                                   const char *instance_key);

/* The same, of one Instance, for a ResourceClaim; see slot_id_of_claim. */
struct device_set slots_claim_set(const struct slots *slots, const char *configuration_key,
                                  const char *instance_key, const char *claim_id);

/* A prepared ResourceClaim keeps its slots until it is unpinned, which frees them at once. */
void slots_pin(struct slots *slots, const char *instance_key, const char *slot,
               const char *claim_id);
void slots_unpin(struct slots *slots, const char *claim_id);
/* By Instance key: a strmap from each pinned slot to its claim's id. */
const struct table *slots_pinned(const struct slots *slots);

/* The caller has added or spent claims. They are recorded soon. */
void slots_record(struct slots *slots, struct ledger *ledger);

/* NULL if this node has nothing to do with the Instance. */
const struct ledger *slots_ledger(const struct slots *slots, const char *instance_key);
struct index_bucket slots_ledgers_of(const struct slots *slots, const char *configuration_key);

/* Why the ledger's last write was refused, or NULL. */
const char *slots_refusal(const struct slots *slots, const struct ledger *ledger);

/* Why no slot can be freed; NULL if they can. */
const char *slots_problem(const struct slots *slots);
