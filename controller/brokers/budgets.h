/* Which namespaces have a PodDisruptionBudget. Where there is none, a delete does what an eviction
 * does at half the cost to the API server. Nothing is watched until a large roll asks. */
#pragma once

#include "common/kube/client.h"

struct budgets;

struct budgets *budgets_new(struct kube_client *client);
void budgets_free(struct budgets *budgets);

void budgets_start_watching(struct budgets *budgets);

/* False unless that is known. */
bool budgets_are_absent(const struct budgets *budgets, const char *namespace);
