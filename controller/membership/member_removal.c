#include "controller/membership/member_removal.h"

#include "common/base/text.h"
#include "common/kube/patch.h"
#include "common/model/names.h"
#include "common/model/slots.h"

struct removal {
    const struct instance_snapshot *snapshot;
    struct json *patch;
    struct pending_events *events;
    struct strlist staying; /* members and holders */
    struct strlist active;  /* those of them that have something to withdraw or free */
};

static void drop_members(struct removal *removal, const struct membership *membership)
{
    const struct strlist *nodes = &removal->snapshot->instance->nodes;

    /* From the end, so that the indexes stay right. */
    for (size_t i = nodes->count; i > 0; i--) {
        const struct member *member = membership_find(membership, nodes->items[i - 1]);

        if (member->standing == STANDING_HEALTHY)
            strlist_add(&removal->active, member->name);
        if (!member->is_due) {
            strlist_add(&removal->staying, member->name);
            continue;
        }

        patch_remove_element(removal->patch, "/spec/nodes", i - 1, member->name);
        events_add(removal->events, false, "NodeDropped", "Dropped %s because %s.", member->name,
                   member->view->deleted ? "its Node was deleted" : "its grace period ran out");
    }
}

static void free_slots(struct removal *removal)
{
    const struct strmap *usage = &removal->snapshot->instance->device_usage;
    cleanup_strlist struct strlist holders = { 0 };

    slot_holder_nodes(usage, &holders);
    for (size_t i = 0; i < usage->count; i++) {
        const char *node = slot_holder_node(usage->entries[i].value);
        const struct node_view *view = snapshot_node(removal->snapshot, node);

        if (node_view_is_dead(view)) {
            patch_remove(removal->patch, "/spec/deviceUsage", usage->entries[i].key);
            events_add(removal->events, false, "SlotFreed", "Freed slot %s of %s because %s.",
                       usage->entries[i].key, node,
                       view->deleted ? "its Node was deleted"
                                     : "its agent is lost and its Node is not Ready");
        } else if (strlist_contains(&holders, node)) {
            strlist_add_once(&removal->staying, node);
            strlist_add_once(&removal->active, node);
        }
    }
}

/* Without its label an agent does not see the Instance, and could neither withdraw nor free. */
static void mend_labels(struct removal *removal)
{
    const struct instance *instance = removal->snapshot->instance;
    cleanup_strlist struct strlist surplus = { 0 };
    cleanup_strlist struct strlist unlabelled = { 0 };

    strlist_add_all(&surplus, &instance->member_labels);
    for (size_t i = 0; i < removal->staying.count; i++) {
        const char *node = removal->staying.items[i];
        cleanup_free char *label = name_of_member_label(node);

        if (!strlist_contains(&surplus, label) && strlist_contains(&removal->active, node))
            strlist_add(&unlabelled, node);
        strlist_remove(&surplus, label);
    }

    for (size_t i = 0; i < surplus.count; i++)
        patch_remove(removal->patch, "/metadata/labels", surplus.items[i]);
    instance_patch_member_label(removal->patch, instance, &unlabelled);
}

struct json *member_removal_patch(const struct instance_snapshot *snapshot,
                                  const struct membership *membership,
                                  struct pending_events *events)
{
    cleanup_json struct json *patch = patch_new(&snapshot->instance->object);
    struct removal removal = { .snapshot = snapshot, .patch = patch, .events = events };

    patch_require_version(patch, &snapshot->instance->object);
    drop_members(&removal, membership);
    free_slots(&removal);
    mend_labels(&removal);

    strlist_done(&removal.staying);
    strlist_done(&removal.active);
    return patch_has_changes(patch) ? STEAL(patch) : NULL;
}
