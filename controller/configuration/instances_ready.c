#include "controller/configuration/instances_ready.h"

#include <string.h>

#include "common/base/buffer.h"
#include "common/base/text.h"
#include "common/model/advice.h"
#include "common/model/message.h"

#define MAX_QUOTE_BYTES 1500

static const struct condition *ready_of(const struct instance *instance)
{
    return conditions_find(&instance->status.conditions, CONDITION_READY);
}

struct instance_counts instances_count(const struct configuration_snapshot *snapshot)
{
    struct instance_counts counts = { 0 };

    for (size_t i = 0; i < snapshot->instance_count; i++) {
        const struct instance *instance = snapshot->instances[i];
        const struct condition *ready = ready_of(instance);

        if (!census_counts_instance(snapshot->configuration, instance))
            continue;

        counts.owned++;
        counts.seen += instance->status.healthy_nodes.count > 0 ? 1 : 0;
        if (!ready) {
            counts.fresh++;
        } else if (!instance_was_removed(instance)) {
            counts.judged++;
            counts.ready += ready->status == CONDITION_TRUE ? 1 : 0;
        }
    }
    return counts;
}

struct unready {
    struct strlist names;
    const struct instance *quoted; /* the first by name with a fault that is told nowhere else */
    bool any_is_missing;
};

static void note_unready(const struct instance *instance, const struct census *census,
                         struct unready *unready)
{
    const struct condition *ready = ready_of(instance);
    cleanup_free char *id = message_device_id(text_or(instance->device_id, ""));

    strlist_addf(&unready->names, "%s (%s%s%s)", instance->object.name, id, id[0] ? ": " : "",
                 ready->reason);

    if (instance->status.healthy_nodes.count == 0 &&
        configuration_status_missing(&census->status, text_or(instance->device_id, "")))
        unready->any_is_missing = true;
    else if (ready_tells_of_fault(ready) &&
             (!unready->quoted || strcmp(instance->object.name, unready->quoted->object.name) < 0))
        unready->quoted = instance;
}

static void add_quote(struct buffer *message, const struct instance *instance, bool is_only_one)
{
    const char *said = ready_of(instance)->message;
    cleanup_free char *cause = advice_removed(said);
    cleanup_free char *cut = text_printable(cause, MAX_QUOTE_BYTES);

    if (!is_only_one)
        buffer_printf(message, " Of %s:", instance->object.name);
    buffer_printf(message, " %s " ADVICE_LEAD "%s", cut, advice_in(said));
}

static void add_not_ready(const struct condition_builder *builder,
                          const struct configuration_snapshot *snapshot, const char *total,
                          const struct census *census)
{
    struct unready unready = { 0 };
    cleanup_buffer struct buffer message = { 0 };

    for (size_t i = 0; i < snapshot->instance_count; i++) {
        const struct instance *instance = snapshot->instances[i];
        const struct condition *ready = ready_of(instance);

        if (ready && ready->status != CONDITION_TRUE && !instance_was_removed(instance) &&
            census_counts_instance(snapshot->configuration, instance))
            note_unready(instance, census, &unready);
    }
    strlist_sort(&unready.names);

    cleanup_free char *names = message_names(&unready.names, MAX_LISTED);
    buffer_printf(&message, "%zu of %s %s not Ready: %s.", unready.names.count, total,
                  unready.names.count == 1 ? "is" : "are", names);
    if (unready.quoted)
        add_quote(&message, unready.quoted, unready.names.count == 1);

    condition_builder_add(builder, CONDITION_INSTANCES_READY, CONDITION_FALSE,
                          REASON_INSTANCE_NOT_READY, "%s", buffer_text(&message));
    if (!unready.quoted)
        condition_builder_weigh(builder,
                                unready.any_is_missing ? WEIGHT_CONSEQUENCE : WEIGHT_PASSING);
    strlist_done(&unready.names);
}

void instances_ready_add_condition(const struct condition_builder *builder,
                                   const struct configuration_snapshot *snapshot,
                                   struct instance_counts counts, const struct census *census)
{
    cleanup_free char *total = message_count(counts.judged, "Instance");

    if (counts.ready < counts.judged)
        add_not_ready(builder, snapshot, total, census);
    else if (counts.judged > 0)
        condition_builder_add(builder, CONDITION_INSTANCES_READY, CONDITION_TRUE,
                              REASON_ALL_INSTANCES_READY, "%zu of %s %s Ready.", counts.judged,
                              total, counts.judged == 1 ? "is" : "are");
}
