#include "controller/workloads/holding.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/model/dra.h"
#include "common/model/names.h"
#include "common/model/user_pod.h"

char *holding_key(const char *instance_key, const char *node, const char *namespace,
                  const char *pod)
{
    return xasprintf("%s %s %s/%s", instance_key, node, namespace, pod);
}

struct holding *holding_from_row(const struct instance *instance, const struct holder_row *row)
{
    struct holding *holding = NEW(struct holding);

    holding->configuration_key = xstrdup(instance->configuration_key);
    holding->instance_key = xstrdup(instance->object.key);
    holding->node = xstrdup(row->node);
    holding->namespace = xstrdup(row->namespace);
    holding->pod = xstrdup(row->pod);
    return holding;
}

struct holding *holding_from_status(const struct configuration *configuration,
                                    const struct stranded_pod *pod)
{
    struct holding *holding = NEW(struct holding);

    *holding = (struct holding){
        .configuration_key = xstrdup(configuration->object.key),
        .instance_key = object_key(configuration->object.namespace, pod->instance),
        .node = xstrdup(pod->node),
        .namespace = xstrdup(pod->namespace),
        .pod = xstrdup(pod->name),
        .device = xstrdup_or_null(text_or(pod->device, NULL)),
        .is_lost = true,
        .was_removed = pod->was_removed,
        .lost_ms = pod->since_ms,
        .grace_ends_ms = pod->grace_ends_ms,
        .uid = xstrdup(pod->uid),
        .told = PLIGHT_LOST,
    };
    return holding;
}

void holding_free(struct holding *holding)
{
    if (!holding)
        return;

    free(holding->configuration_key);
    free(holding->instance_key);
    free(holding->node);
    free(holding->namespace);
    free(holding->pod);
    free(holding->device);
    free(holding->evidence);
    free(holding->uid);
    free(holding->unproven_uid);
    strlist_done(&holding->unread_claims);
    free(holding);
}

/* A lost agent is no evidence about the device. */
static const struct grace_period *loss_on(const struct instance *instance, const char *node)
{
    const struct grace_period *grace = instance_status_grace(&instance->status, node);

    return grace && grace->reason == GRACE_NOT_DISCOVERED ? grace : NULL;
}

bool holding_is_needed(const struct instance *instance, const struct holder_row *row)
{
    if (strlist_contains(&instance->status.healthy_nodes, row->node))
        return row->is_outdated;
    return loss_on(instance, row->node) != NULL;
}

static const struct holder_row *find_row(const struct holding *holding,
                                         const struct instance *instance)
{
    for (size_t i = 0; instance && i < instance->status.holders.count; i++) {
        const struct holder_row *row = &instance->status.holders.items[i];

        if (text_equal(row->pod, holding->pod) && text_equal(row->namespace, holding->namespace) &&
            text_equal(row->node, holding->node))
            return row;
    }
    return NULL;
}

static void note_loss(struct holding *holding, const struct instance *instance,
                      const struct grace_period *loss)
{
    const struct absence_row *absence =
        absence_rows_find(&instance->status.absences, holding->node);

    holding->is_lost = true;
    holding->lost_ms = loss->since_ms;
    holding->grace_ends_ms = loss->expires_ms;
    if (absence) {
        text_replace(&holding->evidence, absence->message);
        holding->was_removed = absence->is_removed;
    }
}

void holding_observe(struct holding *holding, const struct instance *instance)
{
    const struct holder_row *row = find_row(holding, instance);
    struct holding before = *holding;

    holding->has_row = row != NULL;
    holding->is_member = instance && strlist_contains(&instance->nodes, holding->node);
    if (instance) {
        text_replace(&holding->device, instance->device_id);
        if (strlist_contains(&instance->status.healthy_nodes, holding->node)) {
            holding->is_lost = false;
            holding->is_changed = row && row->is_outdated;
        } else if (loss_on(instance, holding->node)) {
            note_loss(holding, instance, loss_on(instance, holding->node));
        }
    }

    /* Another Pod may have the name by now. */
    if (holding->has_row != before.has_row || holding->is_member != before.is_member ||
        holding->is_lost != before.is_lost || holding->is_changed != before.is_changed)
        holding->read_ms = 0;
}

static bool asks_for_device(const struct holding *holding, const struct json *pod)
{
    const char *configuration = basename(holding->configuration_key);
    const char *instance = basename(holding->instance_key);
    const char *hash = strrchr(instance, '-');
    /* An agent may give an Instance any name, such as that of another Configuration's resource. */
    cleanup_free char *rightful = name_of_instance(configuration, hash ? hash + 1 : "");
    cleanup_free char *own = name_of_resource(rightful);
    cleanup_free char *pool = name_of_resource(configuration);
    cleanup_strlist struct strlist resources = { 0 };

    pod_list_resources(pod, &resources);
    return strlist_contains(&resources, own) || strlist_contains(&resources, pool);
}

void holding_verify(struct holding *holding, const struct json *pod, int64_t now_steady_ms)
{
    const char *uid = json_text_at(pod, "metadata", "uid");

    holding->read_ms = now_steady_ms;
    holding->is_replaceable = pod_is_replaceable(pod);
    holding->is_void = !uid || (holding->uid && !text_equal(holding->uid, uid)) ||
                       pod_is_ending(pod) || pod_is_broker(pod) ||
                       !text_equal(json_text_at(pod, "spec", "nodeName"), holding->node);
    strlist_done(&holding->unread_claims);
    if (holding->is_void || holding->uid)
        return;

    if (asks_for_device(holding, pod)) {
        holding->uid = xstrdup(uid);
        return;
    }
    text_replace(&holding->unproven_uid, uid);
    pod_list_claims(pod, &holding->unread_claims);
    holding->is_void = holding->unread_claims.count == 0;
}

void holding_verify_claim(struct holding *holding, const struct json *claim)
{
    size_t count = 0;
    cleanup_free struct claimed_device *devices = claim_devices(claim, &count);
    cleanup_free char *name = xstrdup(holding->unread_claims.items[0]);

    strlist_remove(&holding->unread_claims, name);
    for (size_t i = 0; i < count; i++) {
        if (text_equal(devices[i].pool, holding->instance_key)) {
            text_replace(&holding->uid, holding->unproven_uid);
            strlist_done(&holding->unread_claims);
        }
    }
    holding->is_void |= !holding->uid && holding->unread_claims.count == 0;
}

void holding_add_if_stranded(const struct holding *holding, struct stranded_pods *pods)
{
    if (!holding->is_lost || holding->is_void || !holding->uid)
        return;

    stranded_pods_add(pods, (struct stranded_pod){
                                .namespace = holding->namespace,
                                .name = holding->pod,
                                .uid = holding->uid,
                                .node = holding->node,
                                .instance = basename(holding->instance_key),
                                .device = text_or(holding->device, ""),
                                .was_removed = holding->was_removed,
                                .since_ms = holding->lost_ms,
                                .grace_ends_ms = holding->grace_ends_ms,
                            });
}
