#include "cli/explanation.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/model/advice.h"
#include "common/model/message.h"
#include "common/model/names.h"
#include "common/model/pod_health.h"
#include "common/model/slot_obstacle.h"
#include "common/model/user_pod.h"

#define MAX_INSTANCES_SHOWN 5

void explain_cause_and_fix(const char *cause, const char *fix, struct strlist *lines)
{
    cleanup_free char *sentence = message_sentence(cause);

    strlist_addf(lines, "  Cause: %s", sentence);
    if (fix)
        strlist_addf(lines, "  Fix:   %s", fix);
}

static void add_message(const char *message, struct strlist *lines)
{
    cleanup_free char *cause = advice_removed(message);

    explain_cause_and_fix(cause, advice_in(message), lines);
}

/* Returns whether it is Ready, with nothing amiss. */
static bool add_verdict(const char *subject, const struct conditions *conditions,
                        struct strlist *lines)
{
    const struct condition *ready = conditions_find(conditions, CONDITION_READY);

    if (!ready) {
        strlist_addf(lines, "%s has no status: no controller has judged it yet.", subject);
        return false;
    }
    if (text_equal(ready->reason, REASON_ALL_CONDITIONS_TRUE)) {
        strlist_addf(lines, "%s is Ready.", subject);
        return true;
    }

    cleanup_free char *since = timestamp_format(ready->transition_ms);
    if (ready->status == CONDITION_TRUE)
        strlist_addf(lines, "%s is Ready, but has no devices.", subject);
    else
        strlist_addf(lines, "%s is not Ready (%s, since %s).", subject, ready->reason, since);
    add_message(ready->message, lines);
    return false;
}

static void add_condition(const struct conditions *conditions, const char *type,
                          struct strlist *lines)
{
    const struct condition *condition = conditions_find(conditions, type);

    if (condition)
        strlist_addf(lines, "  %s", condition->message);
}

void explain_instance(const struct instance *instance, struct strlist *lines)
{
    const struct conditions *conditions = &instance->status.conditions;
    cleanup_free char *id = message_device_id(text_or(instance->device_id, ""));
    cleanup_free char *subject =
        xasprintf("Instance %s%s%s", instance->object.key, id[0] ? " of device " : "", id);

    /* These name the nodes that have trouble while others do not. */
    if (add_verdict(subject, conditions, lines)) {
        add_condition(conditions, CONDITION_HEALTHY, lines);
        add_condition(conditions, CONDITION_PROBES_PASSING, lines);
    }
}

void explain_configuration(const struct configuration *configuration, struct strlist *lines)
{
    const struct conditions *conditions = &configuration->status.conditions;
    cleanup_free char *subject = xasprintf("Configuration %s", configuration->object.key);

    if (add_verdict(subject, conditions, lines)) {
        add_condition(conditions, CONDITION_STARTED, lines);
        add_condition(conditions, CONDITION_DEVICES_FOUND, lines);
    }
}

void explain_missing_device(const struct configuration *configuration,
                            const struct missing_device *device, struct strlist *lines)
{
    cleanup_free char *subject = message_device(device->id);
    cleanup_free char *since = timestamp_format(device->since_ms);

    strlist_addf(lines, "%s of Configuration %s is missing since %s.", subject,
                 configuration->object.key, since);
    explain_cause_and_fix(device->message, advice_for(REASON_DEVICE_MISSING, device->message),
                          lines);
}

static void explain_slot(const struct instance *instance, struct strlist *lines)
{
    const struct strlist *nodes = &instance->status.healthy_nodes;
    const struct condition *healthy =
        conditions_find(&instance->status.conditions, CONDITION_HEALTHY);
    struct slot_obstacle obstacle = { 0 };

    if (nodes->count == 0 && healthy) {
        explain_cause_and_fix(healthy->message, advice_for(healthy->reason, healthy->message),
                              lines);
        return;
    }

    for (size_t i = 0; i < nodes->count; i++) {
        free(obstacle.cause);
        obstacle = slot_obstacle_find(instance, nodes->items[i]);
        if (!obstacle.cause)
            break;
    }

    cleanup_free char *names = message_names(nodes, MAX_LISTED);
    cleanup_free char *cause =
        obstacle.cause ? xasprintf("On Instance %s, it %s", instance->object.name, obstacle.cause)
                       : xasprintf("Instance %s has a free slot, for a Pod on %s",
                                   instance->object.name, names);
    explain_cause_and_fix(cause,
                          obstacle.cause
                              ? advice_for(REASON_BROKER_NOT_READY, cause)
                              : "make sure that the Pod may run there, that the node is not "
                                "cordoned, and that the Configuration is Ready.",
                          lines);
    free(obstacle.cause);
}

static void explain_pool(const struct configuration *configuration, struct site site,
                         struct strlist *lines)
{
    const struct condition *ready =
        conditions_find(&configuration->status.conditions, CONDITION_READY);
    size_t count = 0;

    TABLE_FOREACH(entry, site.instances) {
        const struct instance *instance = table_value(entry);

        if (text_equal(instance->configuration_key, configuration->object.key) &&
            count++ < MAX_INSTANCES_SHOWN)
            explain_slot(instance, lines);
    }

    if (count > MAX_INSTANCES_SHOWN)
        strlist_addf(lines, "  kubectl vigla tree %s shows the other %zu Instances.",
                     configuration->object.name, count - MAX_INSTANCES_SHOWN);
    if (count == 0 && ready)
        add_message(ready->message, lines);
}

static const void *find_by_name(const struct table *objects, const char *name)
{
    TABLE_FOREACH(entry, objects) {
        if (text_equal(((const struct object *)table_value(entry))->name, name))
            return table_value(entry);
    }
    return NULL;
}

static void explain_resource(const char *resource, struct site site, struct strlist *lines)
{
    const char *name = resource + strlen(RESOURCE_PREFIX);
    const char *hash = strrchr(name, '-');
    cleanup_free char *stem = xstrndup(name, hash ? (size_t)(hash - name) : 0);
    const struct instance *instance = find_by_name(site.instances, name);
    const struct configuration *pool = find_by_name(site.configurations, name);
    const struct configuration *owner = find_by_name(site.configurations, stem);

    strlist_addf(lines, "It asks for %s.", resource);
    if (instance) {
        explain_slot(instance, lines);
    } else if (pool) {
        explain_pool(pool, site, lines);
    } else {
        cleanup_free char *cause = xasprintf("No Instance or Configuration is named %s", name);

        explain_cause_and_fix(cause, "ask for a name that kubectl get akric,akrii -A lists.",
                              lines);
        if (owner)
            explain_configuration(owner, lines);
    }
}

void explain_pod(const struct json *pod, struct site site, struct strlist *lines)
{
    const char *namespace = text_or(json_text_at(pod, "metadata", "namespace"), "");
    const char *name = text_or(json_text_at(pod, "metadata", "name"), "");
    struct pod_health health =
        pod_health_read(json_get(pod, "spec"), json_get(pod, "status"), true);
    cleanup_free char *cause = health.cause;
    cleanup_strlist struct strlist resources = { 0 };

    free(health.relapse);
    pod_list_resources(pod, &resources);
    strlist_addf(lines, "Pod %s/%s %s.", namespace, name,
                 text_or(cause, health.state == BROKER_READY ? "is Ready" : "has completed"));

    if (resources.count == 0 && json_at(pod, "spec", "resourceClaims"))
        return;
    if (resources.count == 0)
        strlist_add(lines, "It asks for no device.");
    else if (cause && health.wait != WAIT_FOR_SLOT && health.wait != WAIT_FOR_SCHEDULER)
        strlist_add(lines, "It does not wait for a device; kubectl describe pod tells more.");

    for (size_t i = 0; i < resources.count; i++) {
        if (health.wait == WAIT_FOR_SLOT || health.wait == WAIT_FOR_SCHEDULER)
            explain_resource(resources.items[i], site, lines);
    }
}
