#include "controller/annotation_warnings.h"

#include "common/base/text.h"
#include "common/model/instance.h"
#include "common/model/node.h"

void annotations_review(struct controller *controller, struct event_subject subject,
                        const char *old_problem, const char *problem)
{
    CLEANUP(events_done) struct pending_events events = { 0 };

    if (!controller->is_active || !problem || text_equal(old_problem, problem))
        return;

    events_add(&events, true, "InvalidAnnotation", "%s", problem);
    controller_announce(controller, subject, &events);
}

void annotations_review_all(struct controller *controller)
{
    TABLE_FOREACH(entry, cache_objects(controller_cache(controller, WATCHED_NODES))) {
        const struct node *node = table_value(entry);

        annotations_review(controller, (struct event_subject){ &node_resource, &node->object },
                           NULL, node->maintenance.problem);
    }

    TABLE_FOREACH(entry, cache_objects(controller_cache(controller, WATCHED_INSTANCES))) {
        const struct instance *instance = table_value(entry);

        annotations_review(controller,
                           (struct event_subject){ &instance_resource, &instance->object }, NULL,
                           instance->maintenance.problem);
    }
}
