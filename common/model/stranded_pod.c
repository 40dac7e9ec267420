#include "common/model/stranded_pod.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/text.h"

void stranded_pods_done(struct stranded_pods *pods)
{
    for (size_t i = 0; i < pods->count; i++)
        free((char *)pods->items[i].namespace);
    free(pods->items);
    *pods = (struct stranded_pods){ 0 };
}

void stranded_pods_add(struct stranded_pods *pods, struct stranded_pod pod)
{
    TEXT_PACK(&pod.namespace, &pod.name, &pod.uid, &pod.node, &pod.instance, &pod.device);
    *ARRAY_APPEND(pods->items, pods->count) = pod;
}

bool stranded_pods_equal(const struct stranded_pods *a, const struct stranded_pods *b)
{
    for (size_t i = 0; a->count == b->count && i < a->count; i++) {
        const struct stranded_pod *left = &a->items[i];
        const struct stranded_pod *right = &b->items[i];

        if (!text_equal(left->uid, right->uid) || !text_equal(left->instance, right->instance) ||
            left->was_removed != right->was_removed || left->since_ms != right->since_ms ||
            left->grace_ends_ms != right->grace_ends_ms)
            return false;
    }
    return a->count == b->count;
}

void stranded_pods_from_json(const struct json *list, struct stranded_pods *ret)
{
    JSON_FOREACH(row, list) {
        struct stranded_pod pod = {
            .namespace = text_or(json_text_at(row, "namespace"), ""),
            .name = text_or(json_text_at(row, "name"), ""),
            .uid = text_or(json_text_at(row, "uid"), ""),
            .node = text_or(json_text_at(row, "node"), ""),
            .instance = text_or(json_text_at(row, "instance"), ""),
            .device = text_or(json_text_at(row, "device"), ""),
            .was_removed = json_is_true(json_get(row, "removed")),
            .since_ms = timestamp_parse(json_text_at(row, "since")),
            .grace_ends_ms = timestamp_parse(json_text_at(row, "graceEndsAt")),
        };

        stranded_pods_add(ret, pod);
    }
}

struct json *stranded_pods_to_json(const struct stranded_pods *pods)
{
    struct json *list = json_new(pods->count > 0 ? JSON_ARRAY : JSON_NULL);

    for (size_t i = 0; i < pods->count; i++) {
        const struct stranded_pod *pod = &pods->items[i];
        struct json *row = json_append(list, json_new(JSON_OBJECT));

        json_set_string(row, "namespace", pod->namespace);
        json_set_string(row, "name", pod->name);
        json_set_string(row, "uid", pod->uid);
        json_set_string(row, "node", pod->node);
        json_set_string(row, "instance", pod->instance);
        json_set_string(row, "device", text_or(pod->device, NULL));
        if (pod->was_removed)
            json_set_boolean(row, "removed", true);
        json_set_time(row, "since", pod->since_ms);
        json_set_time(row, "graceEndsAt", pod->grace_ends_ms);
    }
    return list;
}
