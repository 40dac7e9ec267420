#include "cli/successors.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/model/instance.h"

/* Of a Configuration's status behind its Instances'. */
#define STATUS_LAG_MS (6 * SECOND_MS)

void successors_done(struct successors *successors)
{
    strlist_done(&successors->instances);
    strmap_done(&successors->predecessors);
    strmap_done(&successors->earlier);
}

static void note_brokers(const struct instance *instance, const char *node, struct successors *ret)
{
    const struct resource_rows *rows = &instance->status.resources;
    const char *key = instance->object.key;

    /* Nothing can be expected of the successor of one that was broken. */
    for (size_t i = 0; i < rows->count; i++) {
        if (text_equal(rows->items[i].node, node) && rows->items[i].health == HEALTH_HEALTHY) {
            strlist_add_once(&ret->instances, key);
            strmap_set(&ret->predecessors, rows->items[i].uid, key);
        }
    }
    for (size_t i = 0; i < rows->count && strlist_contains(&ret->instances, key); i++)
        strmap_set(&ret->earlier, rows->items[i].uid, key);
}

/* As when an earlier run of the command has timed out. */
static bool has_just_left(const struct successors *successors, const struct instance *instance,
                          const char *node)
{
    const struct configuration *configuration =
        table_get(successors->site.configurations, instance->configuration_key);
    const struct condition *roll =
        configuration
            ? conditions_find(&configuration->status.conditions, CONDITION_BROKERS_UPDATED)
            : NULL;
    const struct condition *ready =
        conditions_find(&instance->status.conditions, CONDITION_BROKER_READY);

    return strlist_contains(&instance->nodes, node) && roll && roll->status == CONDITION_FALSE &&
           ready && ready->status != CONDITION_TRUE &&
           ready->transition_ms >= roll->transition_ms - STATUS_LAG_MS;
}

int successors_watch(struct session *session, const char *node, struct successors *ret,
                     struct error *err)
{
    if (site_read(session, NULL, &ret->site, err) < 0)
        return -1;

    TABLE_FOREACH(entry, ret->site.instances) {
        const struct instance *instance = table_value(entry);

        note_brokers(instance, node, ret);
        if (has_just_left(ret, instance, node))
            strlist_add_once(&ret->instances, instance->object.key);
    }
    return 0;
}

void successors_report_holdups(const struct successors *successors, struct waiting *waiting)
{
    for (size_t i = 0; i < successors->instances.count; i++) {
        const struct instance *instance =
            table_get(successors->site.instances, successors->instances.items[i]);
        const struct configuration *configuration =
            instance ? table_get(successors->site.configurations, instance->configuration_key)
                     : NULL;
        const struct condition *updated =
            configuration
                ? conditions_find(&configuration->status.conditions, CONDITION_BROKERS_UPDATED)
                : NULL;

        if (updated && text_equal(updated->reason, REASON_ROLLOUT_HALTED))
            waiting_say(waiting, instance->configuration_key, "configuration %s: %s",
                        instance->configuration_key, updated->message);
    }
}

/* Returns whether one is yet to be Ready. */
static bool report_instance(const struct successors *successors, const struct instance *instance,
                            const struct strlist *lingering, struct waiting *waiting)
{
    const struct condition *scheduled =
        conditions_find(&instance->status.conditions, CONDITION_BROKER_SCHEDULED);
    const char *key = instance->object.key;
    bool is_awaited = false;

    for (size_t i = 0; i < instance->status.resources.count; i++) {
        const struct resource_row *row = &instance->status.resources.items[i];
        bool is_ready = row->health == HEALTH_HEALTHY;

        /* The status is from before the Pod's end. */
        if (strmap_get(&successors->predecessors, row->uid) &&
            !strlist_contains(lingering, row->uid))
            return true;
        if (strmap_get(&successors->earlier, row->uid) || strlist_contains(lingering, row->uid) ||
            text_equal(row->kind, "Service") || !text_equal(row->parent_uid, instance->object.uid))
            continue;

        waiting_say(waiting, row->uid, "successor %s/%s%s%s%s%s", instance->object.namespace,
                    row->name, row->node[0] ? " on " : "", row->node, is_ready ? " is Ready" : ": ",
                    is_ready ? "" : row->message);
        is_awaited |= !is_ready;
    }

    if (!scheduled || scheduled->status != CONDITION_FALSE)
        return is_awaited;
    waiting_say(waiting, key, "instance %s: %s", key, scheduled->message);
    return is_awaited || text_equal(scheduled->reason, REASON_RESOURCES_MISSING) ||
           text_equal(scheduled->reason, REASON_CREATE_FAILED);
}

size_t successors_report(const struct successors *successors, const struct strlist *lingering,
                         struct waiting *waiting)
{
    size_t awaited = 0;

    for (size_t i = 0; i < successors->instances.count; i++) {
        const struct instance *instance =
            table_get(successors->site.instances, successors->instances.items[i]);

        /* No broker can be Ready for a device that no node sees. */
        if (instance && instance->status.healthy_nodes.count > 0 &&
            report_instance(successors, instance, lingering, waiting))
            awaited++;
    }
    return awaited;
}
