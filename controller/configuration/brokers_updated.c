#include "controller/configuration/brokers_updated.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "common/base/buffer.h"
#include "common/base/text.h"

#include "common/model/advice.h"
#include "common/model/message.h"

#define MAX_CAUSE_BYTES 1500

static const char *way_out(const char *cause)
{
    if (strstr(cause, "PodDisruptionBudget"))
        return "loosen that budget. One for broker Pods needs minAvailable as a whole number.";
    if (strstr(cause, " is kept because "))
        return "mend that, or take the edit back.";
    return "mend that, or take the edit back. The roll goes on by itself.";
}

static void add_counts(struct buffer *message, const struct rollout *rollout)
{
    const struct broker_counts *counts = &rollout->counts;
    uint32_t outdated = counts->of_old_spec + counts->of_old_device;
    cleanup_free char *total = message_count(counts->wanted, "broker");

    buffer_printf(message, "%" PRIu32 " of %s %s up to date",
                  counts->wanted - MIN(outdated, counts->wanted), total,
                  counts->wanted == 1 ? "is" : "are");
    if (counts->to_move > 0)
        buffer_printf(message, "; %" PRIu32 " may have to change node", counts->to_move);
    if (rollout_is_going(rollout) && rollout_disrupted(rollout) > 0)
        buffer_printf(message, "; %zu %s not available yet", rollout_disrupted(rollout),
                      rollout_disrupted(rollout) == 1 ? "is" : "are");
    buffer_add(message, ".");
}

static void add_cause(struct buffer *message, const char *lead, const char *cause)
{
    cleanup_free char *cut = text_printable(cause, MAX_CAUSE_BYTES);
    cleanup_free char *sentence = message_sentence(cut);

    buffer_printf(message, " %s: %s", lead, sentence);
}

static void add_counted(const struct condition_builder *builder, const struct rollout *rollout)
{
    cleanup_buffer struct buffer message = { 0 };
    bool is_going = rollout_is_going(rollout);
    const char *halt = is_going ? rollout_halt(rollout) : NULL;
    const char *reason = is_going ? REASON_ROLLOUT_IN_PROGRESS : REASON_ROLLOUT_COMPLETE;

    add_counts(&message, rollout);
    if (halt) {
        reason = REASON_ROLLOUT_HALTED;
        add_cause(&message, "The roll is halted", halt);
        buffer_printf(&message, " " ADVICE_LEAD "%s", way_out(halt));
    } else if (rollout->causes[SNAG_WAITING]) {
        add_cause(&message, "The roll waits", rollout->causes[SNAG_WAITING]);
    } else if (!is_going && rollout->counts.of_old_properties > 0) {
        buffer_printf(
            &message,
            " But %" PRIu32
            " started with older brokerProperties; kubectl vigla rollout restart renews them.",
            rollout->counts.of_old_properties);
    }
    condition_builder_add(builder, CONDITION_BROKERS_UPDATED,
                          is_going ? CONDITION_FALSE : CONDITION_TRUE, reason, "%s",
                          buffer_text(&message));
}

void brokers_updated_add_condition(const struct condition_builder *builder,
                                   const struct configuration *configuration,
                                   const struct rollout *rollout, bool agents_are_looking)
{
    const struct condition *stored = conditions_find(builder->stored, CONDITION_BROKERS_UPDATED);
    bool is_current = stored && stored->observed_generation == builder->generation;
    cleanup_free char *unusable = configuration_problem(configuration);
    const char *problem = text_or(unusable, configuration->broker_problem);

    if (!configuration_wants_brokers(configuration))
        return;

    if (problem)
        condition_builder_add(builder, CONDITION_BROKERS_UPDATED, CONDITION_FALSE,
                              REASON_ROLLOUT_HALTED, "No broker is replaced, because %s.", problem);
    else if (!rollout->lacks_votes && (rollout_is_going(rollout) || !agents_are_looking))
        add_counted(builder, rollout);
    else if (is_current && (rollout->lacks_votes || stored->status == CONDITION_TRUE))
        condition_builder_add(builder, stored->type, stored->status, stored->reason, "%s",
                              stored->message);
    else
        condition_builder_add(builder, CONDITION_BROKERS_UPDATED,
                              rollout->began_ms != 0 ? CONDITION_FALSE : CONDITION_UNKNOWN,
                              REASON_ROLLOUT_IN_PROGRESS,
                              "It is not known yet which brokers the edit concerns.");
    condition_builder_weigh(builder, WEIGHT_NONE);
}
