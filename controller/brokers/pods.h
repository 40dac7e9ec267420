/* Pod brokers: how many, where, and when one is replaced. */
#pragma once

#include "controller/brokers/broker_plan.h"
#include "controller/membership/membership.h"

/* replicas is 0 when the Configuration wants no Pods. */
void pods_plan(const struct instance_snapshot *snapshot, const struct membership *membership,
               size_t replicas, struct broker_plan *plan);

/* A Pod that is terminating on a node that is not Ready may hang there for ever. It counts for
 * neither the replicas, the roll nor readiness. */
bool pod_is_stranded(const struct instance_snapshot *snapshot, const struct broker *pod);
