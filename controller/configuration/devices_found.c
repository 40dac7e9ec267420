#include "controller/configuration/devices_found.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/base/buffer.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/model/advice.h"
#include "common/model/message.h"

#define MAX_HINTS_SHOWN 5

/* What the nodes say of one subject, such as a rule. */
struct best_hint {
    const struct hint *hint;
    const char *node;
    size_t in_vain;
};

static void gather_hints(const struct census *census, struct table *by_subject)
{
    for (size_t i = 0; i < census->searcher_count; i++) {
        const struct searcher *searcher = &census->searchers[i];

        for (size_t k = 0; k < searcher->search->hint_count; k++) {
            const struct hint *hint = &searcher->search->hints[k];
            struct best_hint *best = table_get(by_subject, hint->subject);

            if (!best) {
                best = NEW(struct best_hint);
                table_put(by_subject, hint->subject, best);
            }
            if (!best->hint || hint->closeness > best->hint->closeness) {
                best->hint = hint;
                best->node = searcher->node;
            }
            best->in_vain += hint->is_in_vain ? 1 : 0;
        }
    }
}

/* While nothing is lacking, only a subject that finds nothing on any node is worth a word. */
static void add_hints(struct buffer *message, const struct census *census, bool is_lacking)
{
    struct table by_subject = { 0 };
    size_t shown = 0;

    gather_hints(census, &by_subject);
    TABLE_FOREACH(entry, &by_subject) {
        const struct best_hint *best = table_value(entry);
        cleanup_free char *sentence = message_sentence(best->hint->text);

        if ((is_lacking || best->in_vain == census->searcher_count) && shown++ < MAX_HINTS_SHOWN)
            buffer_printf(message, " On %s, %s", best->node, sentence);
    }
    table_done(&by_subject, free);
}

static void add_missing_devices(struct buffer *message, const struct census *census)
{
    const struct configuration_status *status = &census->status;
    cleanup_strlist struct strlist clauses = { 0 };

    for (size_t i = 0; i < status->missing_count; i++) {
        cleanup_free char *device = message_device_id(status->missing[i].id);
        cleanup_free char *since = timestamp_format(status->missing[i].since_ms);

        strlist_addf(&clauses, "device %s is missing since %s: %s", device, since,
                     status->missing[i].message);
    }

    /* These are past the limit of any message, and only counted. */
    while (clauses.count < census->lacking)
        strlist_add(&clauses, "");

    if (clauses.count > 0) {
        cleanup_free char *sentence = message_of_clauses(&clauses);

        buffer_separate(message, " ");
        buffer_add(message, sentence);
    }
}

static void add_missing(const struct condition_builder *builder,
                        const struct configuration *configuration, const struct census *census)
{
    cleanup_buffer struct buffer message = { 0 };
    bool is_short = (int64_t)census->found < configuration->expected_devices;

    if (is_short) {
        cleanup_free char *found = message_count(census->found, "device");

        buffer_printf(&message, "%s %s found, and spec.expectedDevices is %" PRId64 ".", found,
                      census->found == 1 ? "is" : "are", configuration->expected_devices);
    }
    add_missing_devices(&message, census);
    add_hints(&message, census, is_short && census->status.missing_count == 0);
    condition_builder_add(builder, CONDITION_DEVICES_FOUND, CONDITION_FALSE, REASON_DEVICE_MISSING,
                          "%s", buffer_text(&message));
}

/* Ready takes this message as it is, so it has its own advice. */
static void add_no_devices(const struct condition_builder *builder, const struct census *census)
{
    cleanup_buffer struct buffer message = { 0 };

    buffer_add(&message, "No device is found.");
    size_t without_hints = message.length;
    add_hints(&message, census, true);
    if (message.length > without_hints)
        buffer_printf(&message, " " ADVICE_LEAD "%s",
                      advice_for(REASON_NO_DEVICES, buffer_text(&message)));

    condition_builder_add(builder, CONDITION_DEVICES_FOUND, CONDITION_FALSE, REASON_NO_DEVICES,
                          "%s", buffer_text(&message));
    condition_builder_weigh(builder, WEIGHT_REMARK);
}

static void add_all_found(const struct condition_builder *builder, const struct census *census)
{
    cleanup_buffer struct buffer message = { 0 };
    cleanup_free char *found = message_count(census->found, "device");

    buffer_printf(&message, "%s %s found.", found, census->found == 1 ? "is" : "are");
    add_hints(&message, census, false);
    condition_builder_add(builder, CONDITION_DEVICES_FOUND, CONDITION_TRUE,
                          REASON_ALL_DEVICES_FOUND, "%s", buffer_text(&message));
}

static void add_unknown(const struct condition_builder *builder, enum condition_weight weight,
                        const char *message)
{
    condition_builder_add(builder, CONDITION_DEVICES_FOUND, CONDITION_UNKNOWN, REASON_CANNOT_TELL,
                          "%s", message);
    condition_builder_weigh(builder, weight);
}

/* An agent that restarts looks anew, and that is no news about the devices. */
static bool was(const struct condition_builder *builder, enum condition_status status)
{
    const struct condition *stored = conditions_find(builder->stored, CONDITION_DEVICES_FOUND);

    return stored && stored->status == status && stored->observed_generation == builder->generation;
}

void devices_found_add_condition(const struct condition_builder *builder,
                                 const struct configuration *configuration,
                                 const struct census *census)
{
    bool is_short = (int64_t)census->found < configuration->expected_devices;
    bool may_find_more = census->is_looking && !was(builder, CONDITION_FALSE);
    bool may_lack_more = may_find_more && census->may_lack_more && !was(builder, CONDITION_TRUE);
    cleanup_free char *doubts = message_of_clauses(&census->doubts);

    if (census->searcher_count == 0)
        add_unknown(builder, WEIGHT_CONSEQUENCE, "No node looks for devices; Started says why.");
    else if (census->lacking > 0 || (is_short && !may_find_more))
        add_missing(builder, configuration, census);
    else if (census->doubts.count > 0)
        add_unknown(builder, WEIGHT_FAULT, doubts);
    else if (census->undecided > 0 || is_short || may_lack_more ||
             (census->found == 0 && may_find_more))
        add_unknown(builder, WEIGHT_PASSING, "The nodes are still looking for devices.");
    else if (census->found == 0 && census->required == 0)
        add_no_devices(builder, census);
    else
        add_all_found(builder, census);
}
