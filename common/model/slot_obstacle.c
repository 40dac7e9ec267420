#include "common/model/slot_obstacle.h"

#include <inttypes.h>

#include "common/base/text.h"
#include "common/model/message.h"
#include "common/model/slots.h"

static char *find_device_obstacle(const struct instance *instance, const char *node)
{
    const struct probe_rows *probes = &instance->status.probes;

    if (instance->capacity == 0)
        return xstrdup("gets no slot, because the capacity is 0");
    if (!strlist_contains(&instance->status.healthy_nodes, node))
        return xasprintf("waits for the device, which %s does not see", node);

    for (size_t i = 0; i < probes->count; i++) {
        const struct probe_row *row = &probes->items[i];

        if (row->state == PROBE_FAILED && text_equal(row->node, node))
            return xasprintf("gets no slot while probe %s fails on %s (%s)", row->name, node,
                             text_or(row->message, "no message"));
    }

    if (instance->maintenance.state != MAINTENANCE_AVAILABLE)
        return xasprintf("gets no slot while the Instance is %s",
                         instance->maintenance.state == MAINTENANCE_DRAINING ? "draining"
                                                                             : "cordoned");
    return NULL;
}

struct slot_obstacle slot_obstacle_find(const struct instance *instance, const char *node)
{
    struct slot_obstacle obstacle = { find_device_obstacle(instance, node) };
    cleanup_strlist struct strlist holds = { 0 };

    if (obstacle.cause)
        return obstacle;

    for (size_t i = 0; i < instance->device_usage.count; i++) {
        const struct strmap_entry *slot = &instance->device_usage.entries[i];
        const char *holder = slot_holder_node(slot->value);
        const struct holder_row *row =
            holder_rows_find(&instance->status.holders, holder, slot->key);

        if (text_is_empty(holder) ||
            slot_number(instance->object.name, slot->key) >= instance->capacity)
            continue;

        if (row)
            strlist_addf(&holds, "Pod %s/%s holds on %s", row->namespace, row->pod, holder);
        else
            strlist_addf(&holds, "%s keeps for a Pod that has just started or ended", holder);
        obstacle.will_pass |= !row;
    }
    if ((int64_t)holds.count < instance->capacity)
        return (struct slot_obstacle){ 0 };

    cleanup_free char *names = message_names(&holds, MAX_LISTED);
    if (instance->capacity == 1)
        obstacle.cause = xasprintf("waits for the device's only slot, which %s", names);
    else
        obstacle.cause = xasprintf("waits for one of the device's %" PRId64 " slots, which %s",
                                   instance->capacity, names);
    return obstacle;
}
