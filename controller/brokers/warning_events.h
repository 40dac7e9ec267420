/* Reads the Warning Events of a stuck broker, and keeps the telling one while it is stuck. Events
 * are never watched: a cluster has far more of them than of anything else. */
#pragma once

#include "common/kube/writer.h"
#include "controller/brokers/broker_context.h"
#include "controller/runtime/informers.h"

struct warning_events;

struct warning_events *warning_events_new(struct informers *informers, struct writer *writer);
void warning_events_free(struct warning_events *warnings);

/* For struct broker_context. */
const struct table *warning_events_known(const struct warning_events *warnings);

/* Ends the run of the key. */
void warning_events_read(struct warning_events *warnings, const char *key,
                         const struct broker *broker);
