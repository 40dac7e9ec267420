#include "agent/metrics.h"

#include "common/base/metrics.h"

static struct metric devices_metric = {
    "akri_instance_count",
    "Devices that this node sees (a gauge).",
    METRIC_UNTYPED,
    { "configuration", "is_shared" },
};
static struct metric slots_metric = {
    "vigla_slots_held",
    "Slots that this node holds.",
    METRIC_GAUGE,
    { "namespace", "configuration" },
};

static void count_source(const struct slots *slots, const struct device_source *source)
{
    struct index_bucket ledgers = slots_ledgers_of(slots, source->configuration_key);
    size_t shared = 0;
    size_t held = 0;

    TABLE_FOREACH(entry, &source->by_identity) {
        const struct seen_device *seen = table_value(entry);

        shared += seen->device.shared ? 1 : 0;
    }
    for (size_t i = 0; i < ledgers.count; i++) {
        const struct ledger *ledger = ledgers.items[i];

        held += ledger->claim_count;
    }

    size_t unshared = table_count(&source->by_identity) - shared;
    metric_add(&devices_metric, (double)shared, source->name, "true");
    metric_add(&devices_metric, (double)unshared, source->name, "false");
    metric_add(&slots_metric, (double)held, source->namespace, source->name);
}

void metrics_count_devices(const struct inventory *inventory, const struct slots *slots)
{
    metric_reset(&devices_metric);
    metric_reset(&slots_metric);
    TABLE_FOREACH(entry, inventory_sources(inventory))
        count_source(slots, table_value(entry));
}
