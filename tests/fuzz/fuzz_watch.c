/* A watch stream: its events enter caches, and then all that reads those runs. */

#include <sys/param.h>

#include "agent/probe/expand.h"
#include "cli/tree.h"
#include "common/base/text.h"
#include "common/json/reader.h"
#include "common/kube/cache.h"
#include "controller/instance/instance_plan.h"
#include "tests/fuzz/fuzz.h"

#define CHUNK_BYTES 16384
#define NOW_MS INT64_C(1900000000000)

enum {
    INSTANCES = BROKER_KIND_COUNT,
    CONFIGURATIONS,
    NODES,
    LEASES,
    KIND_COUNT,
};

static const struct resource *const resources[KIND_COUNT] = {
    &broker_resources[BROKER_POD],
    &broker_resources[BROKER_JOB],
    &broker_resources[BROKER_SERVICE],
    &instance_resource,
    &configuration_resource,
    &node_resource,
    &agent_lease_resource,
};

static void on_event(void *context, struct json *event, const char *excess)
{
    struct cache **caches = context;
    const struct json *object = json_get(event, "object");

    fuzz_note_refusal(excess);
    for (size_t i = 0; i < KIND_COUNT; i++) {
        if (text_equal(json_text_at(object, "kind"), resources[i]->kind))
            cache_apply_event(caches[i], text_or(json_text_at(event, "type"), ""), object, excess);
    }
    json_free(event);
}

static void plan(struct cache **caches, const struct instance *instance)
{
    struct moment now = { NOW_MS, HOUR_MS };
    CLEANUP(instance_memory_done) struct instance_memory memory = { .configuration_checked = true };
    cleanup_free const struct broker **brokers = NULL;
    cleanup_free struct node_view *views = NULL;
    struct instance_snapshot snapshot = {
        .instance = instance,
        .memory = &memory,
        .context = &(struct broker_context){ 0 },
        .configuration = cache_get(caches[CONFIGURATIONS], instance->configuration_key),
    };

    for (size_t kind = 0; kind < BROKER_KIND_COUNT; kind++) {
        TABLE_FOREACH(entry, cache_objects(caches[kind])) {
            const struct broker *broker = table_value(entry);

            if (text_equal(broker->owner_uid, instance->object.uid))
                *ARRAY_APPEND(brokers, snapshot.broker_count) = broker;
        }
    }
    TABLE_FOREACH(entry, cache_objects(caches[NODES]))
        *ARRAY_APPEND(views, snapshot.node_count) =
            (struct node_view){ table_key(entry), table_value(entry), .agent = AGENT_LIVE };

    snapshot.brokers = brokers;
    snapshot.nodes = views;
    instance_memory_observe(&memory, NULL, instance, (struct moment){ NOW_MS, 1 });

    struct instance_plan result = instance_plan_compute(&snapshot, now);
    instance_plan_done(&result);
}

static void expand_probes(const struct configuration *configuration)
{
    for (size_t i = 0; i < configuration->probes.count; i++) {
        CLEANUP(probe_target_done) struct probe_target target = { 0 };
        cleanup_error struct error err = { 0 };

        probe_target_expand(&configuration->probes.items[i].target,
                            &configuration->broker_properties, &target, &err);
    }
}

static void draw_tree(struct cache **caches)
{
    CLEANUP(branch_done) struct branch root = { 0 };
    struct tree_snapshot snapshot = {
        .configurations = cache_objects(caches[CONFIGURATIONS]),
        .instances = cache_objects(caches[INSTANCES]),
        .services = cache_objects(caches[BROKER_SERVICE]),
        .nodes = cache_objects(caches[NODES]),
        .now_wall_ms = NOW_MS,
    };

    tree_build(&snapshot, &root);
    free(branches_to_text(&root, false));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cache *caches[KIND_COUNT];
    struct json_reader *reader = json_reader_new(on_event, NULL, caches);
    cleanup_error struct error err = { 0 };
    size_t chunk = MIN(size / 3 + 1, CHUNK_BYTES);

    for (size_t i = 0; i < KIND_COUNT; i++)
        caches[i] = cache_new(resources[i], NULL, NULL);
    for (size_t at = 0; at < size && !err.message; at += chunk)
        json_reader_feed(reader, (const char *)data + at, MIN(chunk, size - at), &err);
    fuzz_note_refusal(err.message);

    TABLE_FOREACH(entry, cache_objects(caches[INSTANCES]))
        plan(caches, table_value(entry));
    TABLE_FOREACH(entry, cache_objects(caches[CONFIGURATIONS]))
        expand_probes(table_value(entry));
    draw_tree(caches);

    json_reader_free(reader);
    for (size_t i = 0; i < KIND_COUNT; i++)
        cache_free(caches[i]);
    return 0;
}
