#include "controller/runtime/device_lists.h"

#include <stdlib.h>

#include "common/base/memory.h"

struct device_lists {
    struct table by_configuration;
};

static void list_free(void *list)
{
    listed_devices_free(list);
}

static void on_configuration(void *context, const struct object *before, const struct object *after)
{
    struct device_lists *lists = context;
    const struct configuration *new = (const struct configuration *)after;

    if (after && !configuration_spec_changed((const struct configuration *)before, new))
        return;
    if (before)
        listed_devices_free(table_remove(&lists->by_configuration, before->key));

    struct listed_devices *list = after ? listed_devices_read(new) : NULL;
    if (list)
        table_put(&lists->by_configuration, after->key, list);
}

struct device_lists *device_lists_new(struct informers *informers)
{
    struct device_lists *lists = NEW(struct device_lists);

    informers_observe(informers, WATCHED_CONFIGURATIONS, on_configuration, lists);
    return lists;
}

void device_lists_free(struct device_lists *lists)
{
    table_done(&lists->by_configuration, list_free);
    free(lists);
}

const struct listed_devices *device_lists_get(const struct device_lists *lists,
                                              const struct configuration *configuration)
{
    return configuration ? table_get(&lists->by_configuration, configuration->object.key) : NULL;
}
