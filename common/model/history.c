#include "common/model/history.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/text.h"

const struct resource history_resource = { "devices.vigla/v1", "History", "histories",
                                           .is_custom = true };

void outages_remove(struct outages *outages, size_t index)
{
    struct outage *outage = &outages->items[index];

    free(outage->device);
    free(outage->instance);
    free(outage->reason);
    free(outage->message);
    ARRAY_REMOVE(outages->items, outages->count, index);
}

void outages_done(struct outages *outages)
{
    while (outages->count > 0)
        outages_remove(outages, outages->count - 1);
    free(STEAL(outages->items));
}

struct outage *outages_add(struct outages *outages, const struct outage *outage)
{
    struct outage *copy = ARRAY_APPEND(outages->items, outages->count);

    *copy = *outage;
    copy->device = xstrdup(text_or(outage->device, ""));
    copy->instance = xstrdup(text_or(outage->instance, ""));
    copy->reason = xstrdup(text_or(outage->reason, ""));
    copy->message = xstrdup(text_or(outage->message, ""));
    return copy;
}

void outages_from_json(const struct json *list, struct outages *ret)
{
    JSON_FOREACH(row, list) {
        struct outage outage = {
            .device = (char *)json_text_at(row, "device"),
            .instance = (char *)json_text_at(row, "instance"),
            .reason = (char *)json_text_at(row, "reason"),
            .message = (char *)json_text_at(row, "message"),
            .is_fault = json_is_true(json_get(row, "fault")),
            .start_ms = timestamp_parse(json_text_at(row, "start")),
            .end_ms = timestamp_parse(json_text_at(row, "end")),
        };

        outages_add(ret, &outage);
    }
}

struct json *outages_to_json(const struct outages *outages)
{
    struct json *list = json_new(JSON_ARRAY);

    for (size_t i = 0; i < outages->count; i++) {
        const struct outage *outage = &outages->items[i];
        struct json *row = json_append(list, json_new(JSON_OBJECT));

        json_set_string(row, "device", text_or(outage->device, NULL));
        json_set_string(row, "instance", text_or(outage->instance, NULL));
        json_set_time(row, "start", outage->start_ms);
        if (outage->end_ms > 0)
            json_set_time(row, "end", outage->end_ms);
        json_set_string(row, "reason", outage->reason);
        json_set_string(row, "message", outage->message);
        json_set_boolean(row, "fault", outage->is_fault);
    }
    return list;
}
