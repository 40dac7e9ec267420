#include "common/model/handover.h"

#include <stdlib.h>

#include "common/base/text.h"

struct handover *handover_new(const char *pod, const char *from, const char *to)
{
    struct handover *handover = NEW(struct handover);

    *handover = (struct handover){ xstrdup(pod), xstrdup(from), xstrdup(to) };
    return handover;
}

struct handover *handover_copy(const struct handover *handover)
{
    if (!handover)
        return NULL;

    struct handover *copy = handover_new(handover->pod, handover->from, handover->to);

    strlist_add_all(&copy->slots, &handover->slots);
    copy->has_ended = handover->has_ended;
    return copy;
}

void handover_free(struct handover *handover)
{
    if (!handover)
        return;

    free(handover->pod);
    free(handover->from);
    free(handover->to);
    strlist_done(&handover->slots);
    free(handover);
}

bool handovers_equal(const struct handover *a, const struct handover *b)
{
    if (!a || !b)
        return a == b;

    return text_equal(a->pod, b->pod) && text_equal(a->to, b->to) &&
           a->slots.count == b->slots.count && a->has_ended == b->has_ended;
}

struct handover *handover_from_json(const struct json *value)
{
    const char *pod = json_text_at(value, "pod");
    const char *from = json_text_at(value, "from");
    const char *to = json_text_at(value, "to");

    if (!pod || !from || !to)
        return NULL;

    struct handover *handover = handover_new(pod, from, to);

    json_to_strlist(json_get(value, "slots"), &handover->slots);
    handover->has_ended = json_is_true(json_get(value, "ended"));
    return handover;
}

struct json *handover_to_json(const struct handover *handover)
{
    struct json *value = json_new(handover ? JSON_OBJECT : JSON_NULL);

    if (handover) {
        json_set_string(value, "pod", handover->pod);
        json_set_string(value, "from", handover->from);
        json_set_string(value, "to", handover->to);
        json_set(value, "slots", json_from_strlist(&handover->slots));
        json_set_boolean(value, "ended", handover->has_ended);
    }
    return value;
}
