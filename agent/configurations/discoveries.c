#include "agent/configurations/discoveries.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "agent/configurations/name_conflict.h"
#include "agent/configurations/references.h"
#include "agent/discovery/discovery.h"
#include "agent/heartbeat/lease.h"
#include "agent/report/doubts.h"
#include "agent/report/reporter.h"
#include "agent/slots/slots.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/version.h"
#include "common/model/instance.h"

struct running {
    struct agent *agent;
    struct discovery *discovery;
    struct references *references;
    struct device_source *source;
    int64_t generation;
    char *inputs; /* all that its Instances and resources depend on, beside the devices */
    struct strmap told_doubts;
};

static void on_found(void *context, struct finding *finding)
{
    const struct running *running = context;
    struct agent *agent = running->agent;

    seen_devices_update(&agent->seen_devices, running->source, finding, clock_steady_ms());
    lease_record_changed(agent->lease);

    /* Entries from before a restart may have their answer now. */
    TABLE_FOREACH(entry, cache_objects(informer_cache(agent->instances))) {
        const struct instance *instance = table_value(entry);
        const char *key = instance->object.key;

        if (text_equal(instance->configuration_key, running->source->configuration_key) &&
            !table_get(&agent->seen_devices.by_key, key) &&
            !seen_devices_doubt(&agent->seen_devices, running->source, key))
            agent_review(agent, key);
    }
}

static bool is_known(void *context, const char *id, bool shared)
{
    const struct running *running = context;

    return seen_devices_know(&running->agent->seen_devices, running->source, id, shared);
}

static void on_report_changed(void *context)
{
    const struct running *running = context;

    lease_record_changed(running->agent->lease);
}

static struct running *running_new(struct agent *agent, const struct configuration *configuration)
{
    struct running *running = NEW(struct running);
    struct discovery_listener listener = { on_found, on_report_changed, is_known, running };

    running->agent = agent;
    running->source =
        seen_devices_add_source(&agent->seen_devices, &configuration->object, clock_steady_ms());
    running->discovery = discovery_new(&agent->tools, configuration->object.key, &listener);
    running->references = references_new(agent, agent_sync_soon, agent);
    return running;
}

static void running_free(void *value)
{
    struct running *running = value;

    discovery_free(running->discovery);
    references_free(running->references);
    strmap_done(&running->told_doubts);
    free(running->inputs);
    free(running);
}

static bool has_namesake(const struct agent *agent, const char *key)
{
    TABLE_FOREACH(entry, &agent->discoveries) {
        if (text_equal(basename(table_key(entry)), basename(key)))
            return true;
    }
    return false;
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
        seen_devices_remove_source(&agent->seen_devices, running->source);
        running_free(table_remove(&agent->discoveries, key));
        reporter_queue_all(agent, key);
        if (!has_namesake(agent, key))
            discovery_forget_metrics(basename(key));
    }
}

static void configure_discovery(struct running *running, const struct configuration *configuration,
                                const char *rival)
{
    cleanup_properties struct properties properties = { 0 };
    cleanup_error struct error err = { .message = configuration_problem(configuration) };
    struct discovery_request request = {
        .generation = configuration->object.generation,
        .handler_name = configuration->handler_name,
        .details = configuration->discovery_details,
        .block_reason = REASON_DISCOVERY_FAILED,
    };
    enum resolution resolution = RESOLUTION_FAILED;

    if (rival) {
        request.block_reason = REASON_NAME_CONFLICT;
        request.blocks_last_good = true;
        error_set(&err,
                  "the older Configuration %s has the same name, and resource names have no "
                  "namespace; rename this one",
                  rival);
    } else if (!err.message) {
        request.block_reason = REASON_PROPERTY_NOT_FOUND;
        resolution = references_resolve(running->references, configuration, &properties, &err);
    }

    if (resolution == RESOLUTION_FAILED)
        request.block_cause = err.message;
    if (resolution == RESOLUTION_DONE)
        request.properties = &properties;
    discovery_configure(running->discovery, &request);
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

static const char *doubt_about(const struct running *running, const struct instance *instance,
                               const struct discovery_report *inherited)
{
    struct agent *agent = running->agent;
    const char *key = instance->object.key;
    const struct seen_device *seen = table_get(&agent->seen_devices.by_key, key);
    const struct report_problem *problem = table_get(&agent->report_problems, key);
    struct doubt_snapshot snapshot = {
        .is_seen = seen != NULL,
        .is_in_healthy_nodes =
            strlist_contains(&instance->status.healthy_nodes, agent->settings->node_name),
        .doubt = seen_devices_doubt(&agent->seen_devices, running->source, key),
        .doubted_for_ms =
            clock_steady_ms() - (seen ? seen->doubted_since_ms : running->source->added_ms),
        .write_problem = problem ? problem->message : NULL,
        .told = strmap_get(&running->told_doubts, instance->object.name),
    };

    snapshot.is_only_untried = text_equal(snapshot.doubt, DOUBT_NOT_TRIED);
    if (!snapshot.told && !seen && !running->source->has_result)
        snapshot.told = discovery_report_doubt(inherited, instance->object.name);

    const char *doubt = doubt_to_tell(&snapshot, agent->settings->discovery.patience_ms);
    agent->has_doubts |= doubt || snapshot.doubt;
    return doubt;
}

static void describe_doubts(struct running *running, const struct discovery_report *inherited,
                            struct discovery_report *report)
{
    const struct agent *agent = running->agent;

    strmap_done(&report->doubts);
    text_replace(&report->doubt_of_all, lease_clash(agent->lease));

    TABLE_FOREACH(entry, cache_objects(informer_cache(agent->instances))) {
        const struct instance *instance = table_value(entry);
        const char *doubt = text_equal(instance->configuration_key, report->configuration_key)
                                ? doubt_about(running, instance, inherited)
                                : NULL;

        if (doubt)
            strmap_set(&report->doubts, instance->object.name, doubt);
    }
    strmap_done(&running->told_doubts);
    strmap_set_all(&running->told_doubts, &report->doubts);
}

static void describe_faults(const struct agent *agent, struct discovery_report *report)
{
    if (lease_clash(agent->lease))
        discovery_report_add_fault(report, REASON_NODE_NAME_CLASH, lease_clash(agent->lease));

    /* One is enough to say, or a rule that refuses all devices would be a flood. */
    TABLE_FOREACH(entry, &agent->report_problems) {
        const struct report_problem *problem = table_value(entry);

        if (text_equal(problem->configuration_key, report->configuration_key)) {
            discovery_report_add_fault(report, problem->reason, problem->message);
            break;
        }
    }
    if (!discovery_report_is_failure(report))
        kubelet_describe(agent->kubelet, report);
}

static void describe_discovery(struct running *running, const struct agent_record *inherited,
                               struct agent_record *record)
{
    const struct device_source *source = running->source;
    const struct discovery_status *status = discovery_status(running->discovery);
    const struct discovery_report *before =
        agent_record_find(inherited, &(struct object){ .uid = source->uid });

    /* A handler that fails right after a restart may only be slower to come back than we are. */
    bool is_too_early =
        before && before->generation == running->generation && !source->has_result &&
        clock_steady_ms() - source->added_ms < running->agent->settings->discovery.patience_ms;

    if (!status || is_too_early) {
        if (before)
            describe_doubts(running, before, agent_record_add(record, before));
        return;
    }

    struct discovery_report current = {
        .configuration_key = source->configuration_key,
        .uid = source->uid,
        .generation = status->generation,
        .reason = (char *)status->reason,
        .cause = status->cause,
        .notes = status->notes,
        .devices = (int64_t)table_count(&source->by_identity),
    };
    struct discovery_report *report = agent_record_add(record, &current);
    describe_faults(running->agent, report);
    describe_doubts(running, before, report);
}

void discoveries_describe(void *context, const struct agent_record *inherited,
                          struct agent_record *ret)
{
    struct agent *agent = context;

    agent->has_doubts = false;
    ret->version = xstrdup(VIGLA_VERSION);
    handler_names(&agent->tools, &ret->handlers);

    for (size_t i = 0; !agent->has_started && i < inherited->report_count; i++)
        agent_record_add(ret, &inherited->reports[i]);
    TABLE_FOREACH(entry, &agent->discoveries)
        describe_discovery(table_value(entry), inherited, ret);
}
