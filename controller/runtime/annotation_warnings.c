#include "controller/runtime/annotation_warnings.h"

#include "common/base/text.h"
#include "common/model/instance.h"
#include "common/model/node.h"

struct annotation_warnings {
    struct informers *informers;
    struct event_recorder *recorder;
    bool is_active;
};

static const char *problem_of(const struct resource *resource, const struct object *object)
{
    if (!object)
        return NULL;
    return resource == &node_resource ? ((const struct node *)object)->maintenance.problem
                                      : ((const struct instance *)object)->maintenance.problem;
}

static void warn(const struct annotation_warnings *warnings, const struct resource *resource,
                 const struct object *old, const struct object *new)
{
    CLEANUP(events_done) struct pending_events events = { 0 };
    const char *problem = problem_of(resource, new);

    if (!warnings->is_active || !problem || text_equal(problem_of(resource, old), problem))
        return;

    events_add(&events, true, "InvalidAnnotation", "%s", problem);
    announce(warnings->recorder, (struct event_subject){ resource, new }, &events);
}

static void on_node(void *warnings, const struct object *old, const struct object *new)
{
    warn(warnings, &node_resource, old, new);
}

static void on_instance(void *warnings, const struct object *old, const struct object *new)
{
    warn(warnings, &instance_resource, old, new);
}

struct annotation_warnings *annotation_warnings_new(struct informers *informers,
                                                    struct event_recorder *recorder)
{
    struct annotation_warnings *warnings = NEW(struct annotation_warnings);

    warnings->informers = informers;
    warnings->recorder = recorder;
    informers_observe(informers, WATCHED_NODES, on_node, warnings);
    informers_observe(informers, WATCHED_INSTANCES, on_instance, warnings);
    return warnings;
}

void annotation_warnings_set_active(struct annotation_warnings *warnings, bool is_active)
{
    warnings->is_active = is_active;
    TABLE_FOREACH(entry, cache_objects(informers_cache(warnings->informers, WATCHED_NODES)))
        on_node(warnings, NULL, table_value(entry));
    TABLE_FOREACH(entry, cache_objects(informers_cache(warnings->informers, WATCHED_INSTANCES)))
        on_instance(warnings, NULL, table_value(entry));
}
