#include "agent/discoveries.h"

#include <stdlib.h>

#include "agent/discovery/discovery.h"
#include "agent/report/lease.h"
#include "agent/report/reporter.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/version.h"

struct running {
    struct agent *agent;
    struct discovery *discovery;
    struct source *source;
    int64_t generation;
    char *spec_fingerprint;
};

static void on_devices(void *context, struct device_list *devices, bool shared)
{
    const struct running *running = context;
    bool is_first = !running->source->has_result;

    sightings_update(&running->agent->sightings, running->source, devices, shared);
    lease_record_changed(running->agent->lease);

    /* Entries from before a restart can be judged now. */
    if (is_first)
        reporter_queue_all(running->agent, running->source->configuration_key);
}

static void on_report_changed(void *context)
{
    const struct running *running = context;

    lease_record_changed(running->agent->lease);
}

static struct running *running_new(struct agent *agent, const struct configuration *configuration)
{
    struct running *running = NEW(struct running);
    struct discovery_listener listener = { on_devices, on_report_changed, running };

    running->agent = agent;
    running->source = sightings_add_source(&agent->sightings, &configuration->object);
    running->discovery = discovery_new(agent->loop, &agent->settings->discovery, &listener);
    return running;
}

static void running_free(void *value)
{
    struct running *running = value;

    discovery_free(running->discovery);
    free(running->spec_fingerprint);
    free(running);
}

static bool applies(const struct configuration *configuration, const struct node *node)
{
    return configuration && !configuration->object.terminating &&
           strmap_includes(&node->labels, &configuration->node_selector);
}

static void stop_unwanted(struct agent *agent, const struct node *node)
{
    TABLE_FOREACH(entry, &agent->discoveries) {
        struct running *running = table_value(entry);
        cleanup_free char *key = xstrdup(table_key(entry));
        const struct configuration *configuration =
            cache_get(informer_cache(agent->configurations), key);

        if (applies(configuration, node) &&
            text_equal(configuration->object.uid, running->source->uid))
            continue;

        log_info("discovery stopped", "configuration", key);
        sightings_remove_source(&agent->sightings, running->source);
        running_free(table_remove(&agent->discoveries, key));
        reporter_queue_all(agent, key);
    }
}

static bool is_configured(const struct running *running, const struct configuration *configuration)
{
    return running->generation == configuration->object.generation &&
           text_equal(running->spec_fingerprint, configuration->spec_fingerprint);
}

void discoveries_sync(struct agent *agent)
{
    const struct node *node = agent_node(agent);

    stop_unwanted(agent, node);

    TABLE_FOREACH(entry, cache_objects(informer_cache(agent->configurations))) {
        const struct configuration *configuration = table_value(entry);
        struct running *running = table_get(&agent->discoveries, configuration->object.key);

        if (!applies(configuration, node) || (running && is_configured(running, configuration)))
            continue;

        if (!running) {
            running = running_new(agent, configuration);
            table_put(&agent->discoveries, configuration->object.key, running);
        }
        running->generation = configuration->object.generation;
        text_replace(&running->spec_fingerprint, configuration->spec_fingerprint);
        discovery_configure(running->discovery, configuration);
        reporter_queue_all(agent, configuration->object.key);
    }
    lease_record_changed(agent->lease);
}

void discoveries_stop(struct agent *agent)
{
    table_done(&agent->discoveries, running_free);
}

static void describe_discovery(const struct running *running, const struct agent_record *inherited,
                               struct agent_record *record)
{
    const struct discovery_report *current = discovery_report(running->discovery);
    const struct discovery_report *before =
        agent_record_find(inherited, &(struct object){ .uid = running->source->uid });

    /* A handler that fails right after a restart may only be slower to come back than we are. */
    bool is_too_early = before && before->generation == running->generation &&
                        !discovery_has_result(running->discovery);

    if (!current || is_too_early) {
        if (before)
            agent_record_add(record, before);
        return;
    }

    struct discovery_report *report = agent_record_add(record, current);
    report->devices = (int64_t)table_count(&running->source->by_identity);
    if (running->source->problem)
        strlist_add(&report->notes, running->source->problem);
}

void discoveries_describe(void *context, const struct agent_record *inherited,
                          struct agent_record *ret)
{
    const struct agent *agent = context;

    ret->version = xstrdup(VIGLA_VERSION);
    handler_names(&agent->settings->discovery, &ret->handlers);

    for (size_t i = 0; !agent->has_started && i < inherited->report_count; i++)
        agent_record_add(ret, &inherited->reports[i]);
    TABLE_FOREACH(entry, &agent->discoveries)
        describe_discovery(table_value(entry), inherited, ret);
}
