#include "cli/device_names.h"

#include "common/base/text.h"
#include "common/model/message.h"

bool device_is_called(const char *id, const char *name)
{
    cleanup_free char *shown = text_is_empty(id) ? NULL : message_device_id(id);

    return shown && (text_equal(id, name) || text_equal(shown, name));
}

bool instance_is_called(const struct instance *instance, const char *name)
{
    return text_equal(instance->object.name, name) || device_is_called(instance->device_id, name);
}

bool configuration_misses_device(const struct configuration *configuration, const char *name)
{
    for (size_t i = 0; i < configuration->status.missing_count; i++) {
        if (device_is_called(configuration->status.missing[i].id, name))
            return true;
    }
    return false;
}
