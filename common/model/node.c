#include "common/model/node.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "common/json/writer.h"
#include "common/model/names.h"

static char *scheduling_fingerprint(const struct json *value, bool ready)
{
    const struct json *parts[] = {
        json_at(value, "metadata", "labels"),
        json_at(value, "metadata", "annotations", ANNOTATION_STATE),
        json_at(value, "metadata", "annotations", ANNOTATION_SCORE),
        json_get(value, "spec"),
        json_at(value, "status", "allocatable"),
        json_at(value, "status", "nodeInfo", "containerRuntimeVersion"),
    };
    cleanup_json struct json *relevant = json_new(JSON_ARRAY);

    json_append(relevant, json_new_boolean(ready));
    for (size_t i = 0; i < ARRAY_LEN(parts); i++)
        json_append(relevant, parts[i] ? json_copy(parts[i]) : json_new(JSON_NULL));
    return json_fingerprint(relevant);
}

static struct object *parse(const struct json *value)
{
    struct node *node = NEW(struct node);
    const struct json *ready = json_find(json_at(value, "status", "conditions"), "type", "Ready");

    object_init(&node->object, value);
    json_to_strmap(json_at(value, "metadata", "labels"), &node->labels);
    node->taints = json_copy(json_at(value, "spec", "taints"));
    node->ready = json_is_true(json_get(ready, "status"));
    node->runtime =
        xstrdup_or_null(json_text_at(value, "status", "nodeInfo", "containerRuntimeVersion"));
    node->has_kubelet = !text_is_empty(json_text_at(value, "status", "nodeInfo", "kubeletVersion"));
    node->cordoned = json_is_true(json_at(value, "spec", "unschedulable"));
    node->maintenance = maintenance_read(json_at(value, "metadata", "annotations"));
    node->fingerprint = scheduling_fingerprint(value, node->ready);
    return &node->object;
}

static void node_free(struct object *object)
{
    struct node *node = (struct node *)object;

    object_done(object);
    strmap_done(&node->labels);
    json_free(node->taints);
    free(node->runtime);
    free(node->fingerprint);
    free(node->maintenance.problem);
    free(node);
}

const struct resource node_resource = {
    .api_version = "v1",
    .kind = "Node",
    .plural = "nodes",
    .parse = parse,
    .free = node_free,
};

bool node_has_changed(const struct node *old, const struct node *new)
{
    return !old || !new || !text_equal(old->fingerprint, new->fingerprint);
}

enum maintenance_state node_broker_state(const struct node *node)
{
    if (node->cordoned && node->maintenance.state == MAINTENANCE_AVAILABLE)
        return MAINTENANCE_CORDONED;
    return node->maintenance.state;
}
