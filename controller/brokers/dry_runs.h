/* Creates a Pod as a dry run to see what admission makes of it, and keeps the answer for all the
 * Instances of its Configuration. */
#pragma once

#include "common/kube/writer.h"
#include "common/model/configuration.h"
#include "controller/brokers/broker_context.h"
#include "controller/runtime/informers.h"

struct dry_runs;

struct dry_runs *dry_runs_new(struct informers *informers, struct writer *writer);
void dry_runs_free(struct dry_runs *dry_runs);

/* Borrowed. Zeroed if there has been none. */
struct admission dry_runs_get(const struct dry_runs *dry_runs, const char *configuration_key);

/* Ends the run of the key. */
void dry_runs_start(struct dry_runs *dry_runs, const char *key,
                    const struct configuration *configuration, const struct json *pod);
