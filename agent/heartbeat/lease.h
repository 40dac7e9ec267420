/* The agent's Lease: its heartbeat, and the record of what it is doing. */
#pragma once

#include "common/kube/client.h"
#include "common/model/agent_lease.h"

struct lease;

/* The strings are borrowed. */
struct lease_options {
    const char *namespace;
    const char *node;
    const char *host;
    int64_t duration_ms;
    int64_t request_timeout_ms;

    /* Fills in an empty record. `inherited` is what the Lease held when the agent started, and
     * `previous` is the last call's result. */
    void (*describe)(void *context, const struct agent_record *inherited,
                     const struct agent_record *previous, struct agent_record *ret);

    /* It is fresh again, or a clash has begun or ended. */
    void (*standing_changed)(void *context);
    void *context;
};

struct lease *lease_new(struct kube_client *client, const struct lease_options *options);
void lease_free(struct lease *lease);

/* The Node owns the Lease. While it is NULL, nothing is written. */
void lease_set_owner(struct lease *lease, const struct object *node);

/* Writes the record soon, if it differs from the stored one. */
void lease_record_changed(struct lease *lease);

/* Whether no controller can have found us lost. */
bool lease_is_fresh(const struct lease *lease);

/* Names both agents while another one has our node's name; else NULL. */
const char *lease_clash(const struct lease *lease);

/* Our writes are being undone. Renews soon, which shows a rival, and shows us to it. */
void lease_look_for_rival(struct lease *lease);

/* Renews once more, so that a restart has a whole lease duration. */
void lease_stop(struct lease *lease, void (*stopped)(void *context), void *context);
