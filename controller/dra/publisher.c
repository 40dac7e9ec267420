#include "controller/dra/publisher.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/base/timer.h"
#include "common/model/broker_claim.h"
#include "controller/dra/publishing_plan.h"
#include "controller/dra/slices.h"

#define CONCURRENCY 8
#define MAX_BACKOFF_MS (30 * SECOND_MS)
#define OURS LABEL_MANAGED_BY "=" LABEL_MANAGED_BY_VALUE
#define TARGET "publish through DRA"

/* The queue has the keys of Instances, and with this prefix those of Configurations. */
#define CLASS_PREFIX "class of "

enum kind {
    CLASSES,
    SLICES,
    TEMPLATES,
    KIND_COUNT,
};

static const struct resource *const resources[KIND_COUNT] = { &device_class_resource,
                                                              &slice_resource,
                                                              &claim_template_resource };

struct publisher {
    struct reconciler_environment environment;
    const struct agent_monitor *agents;
    struct publisher_listener listener;

    struct workqueue *queue;
    struct writer *writer;
    bool is_paused;
    struct kube_call *search; /* for what an earlier controller has left */
    struct timer *next_search;
    bool has_searched;

    struct informer *informers[KIND_COUNT]; /* NULL until they are needed */
    struct index slices_by_instance;
    struct index slices_by_configuration;
    bool is_known;
    char *problem;
};

static const struct configuration *find_configuration(const struct publisher *publisher,
                                                      const char *key)
{
    return informers_get(publisher->environment.informers, WATCHED_CONFIGURATIONS, key);
}

static bool uses_dra(const struct configuration *configuration)
{
    return configuration && configuration->uses_dra && !configuration->object.terminating;
}

static char *class_key(const char *configuration_key)
{
    return xasprintf(CLASS_PREFIX "%s", configuration_key);
}

static void enqueue_class(struct publisher *publisher, const char *configuration_key)
{
    cleanup_free char *key = class_key(configuration_key);

    workqueue_add(publisher->queue, key);
}

static void enqueue_indexed(struct publisher *publisher, enum indexed index, const char *key)
{
    struct index_bucket instances = informers_find(publisher->environment.informers, index, key);

    for (size_t i = 0; publisher->informers[SLICES] && i < instances.count; i++) {
        const struct instance *instance = instances.items[i];

        if (index == INSTANCES_BY_CONFIGURATION ||
            uses_dra(find_configuration(publisher, instance->configuration_key)))
            workqueue_add_bulk(publisher->queue, instance->object.key);
    }
}

static void announce_configuration(const struct publisher *publisher, const char *key)
{
    struct index_bucket instances =
        informers_find(publisher->environment.informers, INSTANCES_BY_CONFIGURATION, key);

    if (!uses_dra(find_configuration(publisher, key)))
        return;
    publisher->listener.configuration_changed(publisher->listener.context, key);
    for (size_t i = 0; i < instances.count; i++)
        publisher->listener.instance_changed(publisher->listener.context,
                                             ((const struct object *)instances.items[i])->key);
}

/* While a watch is only interrupted, the last answer stands. */
static void follow_informers(void *context)
{
    struct publisher *publisher = context;
    const char *problem = NULL;
    bool is_interrupted = false;

    for (size_t i = 0; i < KIND_COUNT && publisher->informers[i]; i++) {
        if (informer_holds_up_work(publisher->informers[i]))
            is_interrupted = true;
        else if (!problem)
            problem = informer_problem(publisher->informers[i]);
    }
    workqueue_set_paused(publisher->queue, publisher->is_paused || is_interrupted || problem ||
                                               !publisher->informers[SLICES]);

    cleanup_free char *said = NULL;

    if (problem && strstr(problem, "does not know this resource"))
        said = xstrdup("This cluster has no " DRA_API ", which came with Kubernetes 1.34");
    else if (problem)
        said = xasprintf("The controller %s", problem);
    if (is_interrupted || !publisher->informers[SLICES] ||
        (publisher->is_known && text_equal(said, publisher->problem)))
        return;
    publisher->is_known = true;
    text_replace(&publisher->problem, said);
    TABLE_FOREACH(entry, cache_objects(informers_cache(publisher->environment.informers,
                                                       WATCHED_CONFIGURATIONS)))
        announce_configuration(publisher, table_key(entry));
}

static void on_published(void *context, const struct object *before, const struct object *after)
{
    struct publisher *publisher = context;
    const struct published *published = (const struct published *)(after ? after : before);

    if (published->instance_key)
        workqueue_add(publisher->queue, published->instance_key);
    if (published->owner_uid && published->instance_key)
        publisher->listener.instance_changed(publisher->listener.context, published->instance_key);
    else if (!published->instance_key ||
             (!after && !uses_dra(find_configuration(publisher, published->configuration_key))))
        enqueue_class(publisher, published->configuration_key);
    if (!published->instance_key && !before)
        enqueue_indexed(publisher, INSTANCES_BY_CONFIGURATION, published->configuration_key);
}

static void instance_of(const struct object *slice, struct strlist *ret_keys)
{
    strlist_add(ret_keys, text_or(((const struct published *)slice)->instance_key, ""));
}

static void configuration_of(const struct object *slice, struct strlist *ret_keys)
{
    strlist_add(ret_keys, ((const struct published *)slice)->configuration_key);
}

static void start_watching(struct publisher *publisher)
{
    if (publisher->informers[SLICES])
        return;

    for (size_t i = 0; i < KIND_COUNT; i++) {
        struct informer_options options = {
            .resource = resources[i],
            .label_selector = OURS,
            .is_optional = true,
            .changed = on_published,
            .state_changed = follow_informers,
            .context = publisher,
        };

        publisher->informers[i] = informer_new(publisher->environment.client, &options);
    }
    cache_add_index(informer_cache(publisher->informers[SLICES]), &publisher->slices_by_instance,
                    instance_of);
    cache_add_index(informer_cache(publisher->informers[SLICES]),
                    &publisher->slices_by_configuration, configuration_of);
}

static void on_leftover(void *publisher, struct json *class, const char *excess)
{
    json_free(class);
    start_watching(publisher);
}

static void on_searched(void *context, const struct kube_reply *reply)
{
    struct publisher *publisher = context;

    publisher->search = NULL;
    publisher->has_searched = kube_succeeded(reply) || reply->status == KUBE_NOT_FOUND;
    if (!publisher->has_searched)
        timer_start(publisher->next_search, MAX_BACKOFF_MS);
}

/* A class is made before its slices and deleted after them, so any that are left have one. */
static void search_for_leftovers(void *context)
{
    struct publisher *publisher = context;

    if (publisher->is_paused || publisher->has_searched || publisher->search ||
        publisher->informers[SLICES])
        return;

    cleanup_free char *collection = resource_path(&device_class_resource, NULL, NULL);
    cleanup_free char *selector = text_url_encoded(OURS);
    cleanup_free char *path = xasprintf("%s?limit=1&labelSelector=%s", collection, selector);
    struct kube_request request = { KUBE_LIST, path, .done = on_searched, .each = on_leftover,
                                    .context = publisher };

    publisher->search = kube_send(publisher->environment.client, &request);
}

void publisher_set_paused(struct publisher *publisher, bool is_paused)
{
    publisher->is_paused = is_paused;
    follow_informers(publisher);
    search_for_leftovers(publisher);
}

static void on_configuration(void *context, const struct object *before, const struct object *after)
{
    struct publisher *publisher = context;
    const struct configuration *old = (const struct configuration *)before;
    const struct configuration *new = (const struct configuration *)after;
    const char *key = after ? after->key : before->key;

    if (!configuration_spec_changed(old, new) || !(uses_dra(old) || uses_dra(new)))
        return;
    start_watching(publisher);
    enqueue_class(publisher, key);
    enqueue_indexed(publisher, INSTANCES_BY_CONFIGURATION, key);
}

static void on_instance(void *context, const struct object *before, const struct object *after)
{
    struct publisher *publisher = context;
    const struct instance *instance = (const struct instance *)(after ? after : before);

    if (uses_dra(find_configuration(publisher, instance->configuration_key)) ||
        index_get(&publisher->slices_by_instance, instance->object.key).count > 0)
        workqueue_add(publisher->queue, instance->object.key);
}

static void on_node(void *publisher, const struct object *before, const struct object *after)
{
    if (node_has_changed((const struct node *)before, (const struct node *)after))
        enqueue_indexed(publisher, INSTANCES_BY_NODE, after ? after->name : before->name);
}

static void on_lease(void *publisher, const struct object *before, const struct object *after)
{
    const struct agent_lease *old = (const struct agent_lease *)before;
    const struct agent_lease *new = (const struct agent_lease *)after;

    if ((before && old->record.is_dra_driver) != (after && new->record.is_dra_driver))
        enqueue_indexed(publisher, INSTANCES_BY_NODE, after ? new->node : old->node);
}

static const struct published *find_class(const struct publisher *publisher,
                                          const char *configuration_key)
{
    cleanup_free char *namespace = xstrndup(configuration_key, strcspn(configuration_key, "/"));
    cleanup_free char *name = dra_class_name(
        &(struct object){ .namespace = namespace, .name = basename(configuration_key) });

    return cache_get(informer_cache(publisher->informers[CLASSES]), name);
}

static const struct published *find_template(const struct publisher *publisher,
                                             const struct instance *instance, const char *name)
{
    return cache_find(informer_cache(publisher->informers[TEMPLATES]), instance->object.namespace,
                      name);
}

static struct publishing_plan plan_class(const struct publisher *publisher, const char *key)
{
    const struct configuration *configuration = find_configuration(publisher, key);
    cleanup_json struct json *wanted =
        uses_dra(configuration) ? device_class_of(configuration) : NULL;

    if ((configuration && configuration->object.excess) ||
        (!wanted && index_get(&publisher->slices_by_configuration, key).count > 0))
        return (struct publishing_plan){ 0 };
    return plan_object(&device_class_resource, wanted, find_class(publisher, key));
}

static struct json *wanted_slices(const struct publisher *publisher,
                                  const struct configuration *configuration,
                                  const struct instance *instance)
{
    const struct strlist *nodes = &instance->status.healthy_nodes;
    cleanup_free struct node_view *views = xcalloc(nodes->count, sizeof *views);
    struct pool_snapshot snapshot = {
        .configuration = configuration,
        .listed = device_lists_get(publisher->environment.lists, configuration),
        .instance = instance,
        .healthy_nodes = views,
        .node_count = nodes->count,
    };

    for (size_t i = 0; i < nodes->count; i++)
        views[i] = agent_monitor_view(publisher->agents, nodes->items[i]);
    return slices_of(&snapshot);
}

static struct publishing_plan plan_instance(const struct publisher *publisher, const char *key)
{
    const struct instance *instance =
        informers_get(publisher->environment.informers, WATCHED_INSTANCES, key);
    const struct configuration *configuration =
        instance ? find_configuration(publisher, instance->configuration_key) : NULL;
    cleanup_free char *problem = configuration ? configuration_problem(configuration) : NULL;
    struct index_bucket stored = index_get(&publisher->slices_by_instance, key);

    if (problem)
        return (struct publishing_plan){ 0 };
    if (!instance || !uses_dra(configuration) || instance->object.terminating ||
        !instance_belongs_to(instance, configuration))
        return plan_slices(NULL, stored);
    if (stored.count == 0 && !find_class(publisher, instance->configuration_key))
        return (struct publishing_plan){ 0 };

    cleanup_json struct json *slices = wanted_slices(publisher, configuration, instance);
    cleanup_json struct json *template = broker_claim_template(configuration, instance);
    struct publishing_plan plan = plan_slices(slices, stored);

    if (plan.resource || !template)
        return plan;
    return plan_object(
        &claim_template_resource, template,
        find_template(publisher, instance, json_text_at(template, "metadata", "name")));
}

static void announce_key(const struct publisher *publisher, const char *key)
{
    if (text_starts_with(key, CLASS_PREFIX))
        announce_configuration(publisher, key + strlen(CLASS_PREFIX));
    else
        publisher->listener.instance_changed(publisher->listener.context, key);
}

static void on_written(void *context, const struct write_result *result)
{
    struct publisher *publisher = context;
    bool name_is_taken = text_equal(json_text_at(result->reply->body, "reason"), "AlreadyExists");

    if (name_is_taken || result->outcome == WRITE_REFUSED)
        announce_key(publisher, result->key);

    if (name_is_taken)
        writer_end_run_refused(result, TARGET, result->reply->message);
    else
        writer_end_run(result);
}

static struct cache *cache_of(const struct publisher *publisher, const struct resource *resource)
{
    size_t kind = 0;

    while (kind + 1 < KIND_COUNT && resources[kind] != resource)
        kind++;
    return informer_cache(publisher->informers[kind]);
}

static void work(void *context, const char *key)
{
    struct publisher *publisher = context;
    struct publishing_plan plan = text_starts_with(key, CLASS_PREFIX)
                                      ? plan_class(publisher, key + strlen(CLASS_PREFIX))
                                      : plan_instance(publisher, key);
    cleanup_json struct json *body = plan.body;

    if (!plan.resource) {
        if (write_history_get(writer_history(publisher->writer, key), TARGET)->refusal)
            writer_forget(publisher->writer, key, NULL);
        announce_key(publisher, key);
        workqueue_done(publisher->queue, key);
        return;
    }

    struct write write = {
        .key = key,
        .target = TARGET,
        .verb = plan.verb,
        .resource = plan.resource,
        .object = plan.existing,
        .namespace = json_text_at(body, "metadata", "namespace"),
        .body = body,
        .cache = cache_of(publisher, plan.resource),
        .done = on_written,
        .context = publisher,
    };

    writer_send(publisher->writer, &write);
}

struct dra_standing publisher_standing(const struct publisher *publisher,
                                       const struct configuration *configuration,
                                       const struct instance *instance)
{
    if (!uses_dra(configuration))
        return (struct dra_standing){ 0 };

    cleanup_free char *of_class = class_key(configuration->object.key);
    cleanup_free char *name = instance ? broker_claim_template_name(configuration, instance) : NULL;
    const struct published *template = name ? find_template(publisher, instance, name) : NULL;
    const char *refusal =
        write_history_get(writer_history(publisher->writer, of_class), TARGET)->refusal;

    if (instance && !refusal)
        refusal = write_history_get(writer_history(publisher->writer, instance->object.key), TARGET)
                      ->refusal;
    return (struct dra_standing){
        .is_known = publisher->is_known,
        .problem = publisher->problem,
        .refusal = refusal,
        .lacks_template =
            name && !(template && text_equal(template->owner_uid, instance->object.uid)),
    };
}

struct publisher *publisher_new(const struct reconciler_environment *environment,
                                const struct agent_monitor *agents,
                                struct publisher_listener listener)
{
    struct publisher *publisher = NEW(struct publisher);
    struct workqueue_options queue = {
        .name = "dra",
        .concurrency = CONCURRENCY,
        .max_backoff_ms = MAX_BACKOFF_MS,
        .work = work,
        .context = publisher,
    };

    publisher->environment = *environment;
    publisher->agents = agents;
    publisher->listener = listener;
    publisher->is_paused = true;
    publisher->queue = workqueue_new(kube_client_loop(environment->client), &queue);
    publisher->next_search =
        timer_new(kube_client_loop(environment->client), search_for_leftovers, publisher);
    publisher->writer = reconciler_environment_writer(environment, publisher->queue);
    informers_observe(environment->informers, WATCHED_CONFIGURATIONS, on_configuration, publisher);
    informers_observe(environment->informers, WATCHED_INSTANCES, on_instance, publisher);
    informers_observe(environment->informers, WATCHED_NODES, on_node, publisher);
    informers_observe(environment->informers, WATCHED_LEASES, on_lease, publisher);
    return publisher;
}

void publisher_free(struct publisher *publisher)
{
    kube_cancel(publisher->search);
    timer_free(publisher->next_search);
    for (size_t i = 0; i < KIND_COUNT && publisher->informers[i]; i++)
        informer_free(publisher->informers[i]);
    index_done(&publisher->slices_by_instance);
    index_done(&publisher->slices_by_configuration);
    writer_free(publisher->writer);
    workqueue_free(publisher->queue);
    free(publisher->problem);
    free(publisher);
}
