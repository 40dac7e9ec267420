#include "controller/membership/snapshot.h"

#include "common/base/text.h"

const struct node_view *snapshot_node(const struct instance_snapshot *snapshot, const char *name)
{
    static const struct node_view unknown = { .name = "" };

    for (size_t i = 0; i < snapshot->node_count; i++) {
        if (text_equal(snapshot->nodes[i].name, name))
            return &snapshot->nodes[i];
    }
    return &unknown;
}

bool node_view_is_ready(const struct node_view *view)
{
    return view->node && view->node->ready;
}

bool node_view_is_dead(const struct node_view *view)
{
    return view->deleted || (view->agent == AGENT_LOST && view->node && !view->node->ready);
}
