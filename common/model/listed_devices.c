#include "common/model/listed_devices.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/json/yaml.h"
#include "common/model/labels.h"
#include "common/model/names.h"

static void listed_device_free(void *value)
{
    struct listed_device *device = value;

    strmap_done(&device->labels);
    free(device);
}

static struct listed_device *listed_device_new(const struct json *item)
{
    struct listed_device *device = NEW(struct listed_device);
    cleanup_error struct error agents_tell = { 0 };

    device->is_optional = json_is_true(json_get(item, "optional"));
    const struct json *labels = json_get(item, "labels");
    device->has_bad_label = !json_is_absent(labels) && !json_is(labels, JSON_OBJECT);
    JSON_FOREACH(label, labels) {
        if (label->key && json_text(label) && device->labels.count < MAX_CHOSEN_LABELS &&
            label_check(label->key, json_text(label), &agents_tell) == 0)
            strmap_set(&device->labels, label->key, json_text(label));
        else
            device->has_bad_label = true;
    }
    return device;
}

struct listed_devices *listed_devices_read(const struct configuration *configuration)
{
    if (!text_equal(configuration->handler_name, "static"))
        return NULL;

    const char *text = configuration->discovery_details;
    cleanup_error struct error agents_tell = { 0 };
    cleanup_json struct json *details = yaml_parse(text, strlen(text), &agents_tell);
    struct listed_devices *listed = NEW(struct listed_devices);

    JSON_FOREACH(item, json_get(details, "devices")) {
        cleanup_free char *id = device_id_as_stored(text_or(json_text_at(item, "id"), ""));

        if (id[0] != '\0' && !table_get(&listed->by_id, id))
            table_put(&listed->by_id, id, listed_device_new(item));
    }
    return listed;
}

void listed_devices_free(struct listed_devices *listed)
{
    if (listed)
        table_done(&listed->by_id, listed_device_free);
    free(listed);
}

const struct listed_device *listed_devices_find(const struct listed_devices *listed, const char *id)
{
    return listed && id ? table_get(&listed->by_id, id) : NULL;
}
