/* Makes each Instance agree with the inventory, by carrying out report plans. */
#pragma once

#include "agent/heartbeat/lease.h"
#include "agent/inventory/inventory.h"

struct reporter;

/* What it points to is borrowed. */
struct reporter_options {
    struct inventory *inventory;
    struct lease *lease;
    struct kube_client *client;
    struct cache *instances;
    int64_t request_timeout_ms;
    int64_t max_backoff_ms;
};

/* It starts paused. */
struct reporter *reporter_new(const struct reporter_options *options);
void reporter_free(struct reporter *reporter);

void reporter_set_paused(struct reporter *reporter, bool paused);

/* Why the Instance has not been written for several tries, or NULL. */
const char *reporter_problem(const struct reporter *reporter, const char *key);

/* Adds one such problem of the report's Configuration. All of them could be a flood. */
void reporter_describe(const struct reporter *reporter, struct discovery_report *report);
