/* Leader election on a Lease, compatible with client-go's. Times are measured on our own steady
 * clock; the timestamps in the Lease are for people. A leader that loses the Lease stands again. */
#pragma once

#include "common/kube/client.h"

struct leader;

/* The strings are copied. */
struct leader_options {
    const char *namespace;
    const char *name;
    const char *identity; /* unique to this process */
    int64_t lease_ms;
    void (*changed)(void *context); /* leader_is_leading has another answer now */
    void *context;
};

struct leader *leader_new(struct kube_client *client, const struct leader_options *options);
void leader_free(struct leader *leader);

/* Reads the clock, so it is right even when the process has just been stopped for a while. */
bool leader_is_leading(const struct leader *leader);

/* Stops standing, and hands the Lease back so that a successor need not wait for it to expire. */
void leader_resign(struct leader *leader, void (*resigned)(void *context), void *context);
