#include "agent/discoveries.h"

#include <inttypes.h>
#include <stdlib.h>

#include "agent/discovery/discovery.h"
#include "agent/kubelet/kubelet.h"
#include "agent/name_conflict.h"
#include "agent/references.h"
#include "agent/report/lease.h"
#include "agent/report/reporter.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/version.h"

struct running {
    struct agent *agent;
    struct discovery *discovery;
    struct references *references;
    struct source *source;
    int64_t generation;
    char *inputs; /* all that its Instances and resources depend on, beside the devices */
};

static void on_devices(void *context, struct device_list *devices, bool is_partial)
{
    const struct running *running = context;
    bool is_first = !running->source->has_result && !is_partial;

    sightings_update(&running->agent->sightings, running->source, devices, is_partial);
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
    running->discovery = discovery_new(&agent->tools, &listener);
    running->references = references_new(agent, agent_sync_soon, agent);
    return running;
}

static void running_free(void *value)
{
    struct running *running = value;

    discovery_free(running->discovery);
    references_free(running->references);
    free(running->inputs);
    free(running);
}

static void stop_unwanted(struct agent *agent, const struct node *node)
{
    TABLE_FOREACH(entry, &agent->discoveries) {
        struct running *running = table_value(entry);
        cleanup_free char *key = xstrdup(table_key(entry));
        const struct configuration *configuration =
            cache_get(informer_cache(agent->configurations), key);

        if (configuration_applies(configuration, node) &&
            text_equal(configuration->object.uid, running->source->uid))
            continue;

        log_info("discovery stopped", "configuration", key);
        sightings_remove_source(&agent->sightings, running->source);
        running_free(table_remove(&agent->discoveries, key));
        reporter_queue_all(agent, key);
    }
}

static void configure_discovery(struct running *running, const struct configuration *configuration,
                                const char *rival)
{
    cleanup_properties struct properties properties = { 0 };
    cleanup_error struct error err = { .message = configuration_problem(configuration) };
    struct discovery_block block = { REASON_DISCOVERY_FAILED };
    enum resolution resolution = RESOLUTION_FAILED;

    if (rival) {
        block.reason = REASON_NAME_CONFLICT;
        error_set(&err,
                  "the older Configuration %s has the same name, and resource names have no "
                  "namespace; rename this one",
                  rival);
    } else if (!err.message) {
        block.reason = REASON_PROPERTY_NOT_FOUND;
        resolution = references_resolve(running->references, configuration, &properties, &err);
    }

    if (resolution == RESOLUTION_FAILED)
        block.cause = err.message;
    discovery_configure(running->discovery, configuration,
                        resolution == RESOLUTION_DONE ? &properties : NULL, block);
}

/* rival is the key of the Configuration that has its name here, or NULL. */
static void configure(struct agent *agent, const struct configuration *configuration,
                      const char *rival)
{
    struct running *running = table_get(&agent->discoveries, configuration->object.key);
    cleanup_free char *inputs = xasprintf("%" PRId64 " %s %s", configuration->object.generation,
                                          configuration->spec_fingerprint, text_or(rival, ""));

    if (!running) {
        running = running_new(agent, configuration);
        table_put(&agent->discoveries, configuration->object.key, running);
    }
    configure_discovery(running, configuration, rival);
    if (text_equal(running->inputs, inputs))
        return;

    text_replace(&running->inputs, inputs);
    running->generation = configuration->object.generation;
    running->source->has_name_conflict = rival != NULL;
    reporter_queue_all(agent, configuration->object.key);
}

void discoveries_sync(struct agent *agent)
{
    const struct table *configurations = cache_objects(informer_cache(agent->configurations));
    const struct node *node = agent_node(agent);
    cleanup_strmap struct strmap rivals = { 0 };

    stop_unwanted(agent, node);

    /* All are judged before any is changed, because who has a name now can break a tie. */
    TABLE_FOREACH(entry, configurations) {
        const struct configuration *winner = name_conflict_winner(agent, table_value(entry));

        if (winner)
            strmap_set(&rivals, table_key(entry), winner->object.key);
    }
    TABLE_FOREACH(entry, configurations) {
        if (configuration_applies(table_value(entry), node))
            configure(agent, table_value(entry), strmap_get(&rivals, table_key(entry)));
    }
    lease_record_changed(agent->lease);
}

void discoveries_on_handlers_changed(void *context, const char *name)
{
    const struct agent *agent = context;

    TABLE_FOREACH(entry, &agent->discoveries) {
        const struct running *running = table_value(entry);
        discovery_handlers_changed(running->discovery, name);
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
    if (!discovery_report_is_failure(report))
        kubelet_add_notes(running->agent->kubelet, report->configuration_key, &report->notes);
}

void discoveries_describe(void *context, const struct agent_record *inherited,
                          struct agent_record *ret)
{
    const struct agent *agent = context;

    ret->version = xstrdup(VIGLA_VERSION);
    handler_names(&agent->tools, &ret->handlers);

    for (size_t i = 0; !agent->has_started && i < inherited->report_count; i++)
        agent_record_add(ret, &inherited->reports[i]);
    TABLE_FOREACH(entry, &agent->discoveries)
        describe_discovery(table_value(entry), inherited, ret);
}
