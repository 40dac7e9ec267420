#include "controller/membership/member_removal.h"

#include "common/base/text.h"
#include "common/kube/patch.h"
#include "common/model/names.h"
#include "common/model/slots.h"

struct departures {
    const struct instance_snapshot *snapshot;
    struct json *patch;
    struct notices *notices;
    struct strlist staying; /* members and holders */
    struct strlist active;  /* those of them that have something to withdraw or free */
};

static void drop_members(struct departures *departures, const struct membership *membership)
{
    const struct strlist *nodes = &departures->snapshot->instance->nodes;

    /* From the end, so that the indexes stay right. */
    for (size_t i = nodes->count; i > 0; i--) {
        const struct member *member = membership_find(membership, nodes->items[i - 1]);

        if (member->standing == STANDING_HEALTHY)
            strlist_add(&departures->active, member->name);
        if (!member->is_due) {
            strlist_add(&departures->staying, member->name);
            continue;
        }

        patch_remove_element(departures->patch, "/spec/nodes", i - 1, member->name);
        notices_add(departures->notices, false, "NodeDropped", "Dropped %s because %s.",
                    member->name,
                    member->view->deleted ? "its Node was deleted" : "its grace period ran out");
    }
}

/* On a Ready node Pods go on using their slots, whatever has become of the agent. */
static bool is_dead(const struct node_view *view)
{
    return view->deleted || (view->agent == AGENT_LOST && view->node && !view->node->ready);
}

static void free_slots(struct departures *departures)
{
    const struct strmap *usage = &departures->snapshot->instance->device_usage;
    cleanup_strlist struct strlist holders = { 0 };

    slot_holder_nodes(usage, &holders);
    for (size_t i = 0; i < usage->count; i++) {
        const char *node = slot_holder_node(usage->entries[i].value);
        const struct node_view *view = snapshot_node(departures->snapshot, node);

        if (is_dead(view)) {
            patch_remove(departures->patch, "/spec/deviceUsage", usage->entries[i].key);
            notices_add(departures->notices, false, "SlotFreed", "Freed slot %s of %s because %s.",
                        usage->entries[i].key, node,
                        view->deleted ? "its Node was deleted"
                                      : "its agent is lost and its Node is not Ready");
        } else if (strlist_contains(&holders, node)) {
            strlist_add_once(&departures->staying, node);
            strlist_add_once(&departures->active, node);
        }
    }
}

/* Without its label an agent does not see the Instance, and could neither withdraw nor free. */
static void mend_labels(struct departures *departures)
{
    const struct instance *instance = departures->snapshot->instance;
    cleanup_strlist struct strlist surplus = { 0 };
    cleanup_strlist struct strlist unlabelled = { 0 };

    strlist_add_all(&surplus, &instance->member_labels);
    for (size_t i = 0; i < departures->staying.count; i++) {
        const char *node = departures->staying.items[i];
        cleanup_free char *label = name_of_member_label(node);

        if (!strlist_contains(&surplus, label) && strlist_contains(&departures->active, node))
            strlist_add(&unlabelled, node);
        strlist_remove(&surplus, label);
    }

    for (size_t i = 0; i < surplus.count; i++)
        patch_remove(departures->patch, "/metadata/labels", surplus.items[i]);
    instance_patch_member_label(departures->patch, instance, &unlabelled);
}

struct json *departures_patch(const struct instance_snapshot *snapshot,
                              const struct membership *membership, struct notices *notices)
{
    cleanup_json struct json *patch = patch_new(&snapshot->instance->object);
    struct departures departures = { .snapshot = snapshot, .patch = patch, .notices = notices };

    patch_require_version(patch, &snapshot->instance->object);
    drop_members(&departures, membership);
    free_slots(&departures);
    mend_labels(&departures);

    strlist_done(&departures.staying);
    strlist_done(&departures.active);
    return patch_has_changes(patch) ? STEAL(patch) : NULL;
}
