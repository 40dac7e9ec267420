#include "controller/brokers/budgets.h"

#include <stdlib.h>

#include "common/base/index.h"
#include "common/kube/informer.h"

struct budgets {
    struct kube_client *client;
    struct informer *informer; /* NULL until it is needed */
    struct index by_namespace;
};

static struct object *parse(const struct json *value)
{
    struct object *object = NEW(struct object);

    object_init(object, value);
    return object;
}

static void budget_free(struct object *object)
{
    object_done(object);
    free(object);
}

static const struct resource budget_resource = { "policy/v1", "PodDisruptionBudget",
                                                 "poddisruptionbudgets", parse, budget_free };

static void namespace_of(const struct object *budget, struct strlist *ret_keys)
{
    strlist_add(ret_keys, budget->namespace);
}

static void ignore_state(void *context)
{
}

void budgets_start_watching(struct budgets *budgets)
{
    struct informer_options options = {
        .resource = &budget_resource,
        .metadata_only = true,
        .is_optional = true,
        .state_changed = ignore_state,
    };

    if (budgets->informer)
        return;

    budgets->informer = informer_new(budgets->client, &options);
    cache_add_index(informer_cache(budgets->informer), &budgets->by_namespace, namespace_of);
}

bool budgets_are_absent(const struct budgets *budgets, const char *namespace)
{
    return budgets->informer && !informer_problem(budgets->informer) &&
           informer_has_synced(budgets->informer) &&
           index_get(&budgets->by_namespace, namespace).count == 0;
}

struct budgets *budgets_new(struct kube_client *client)
{
    struct budgets *budgets = NEW(struct budgets);

    budgets->client = client;
    return budgets;
}

void budgets_free(struct budgets *budgets)
{
    if (budgets->informer)
        informer_free(budgets->informer);
    index_done(&budgets->by_namespace);
    free(budgets);
}
