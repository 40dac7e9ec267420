#include "controller/membership/probes_passing.h"

#include "common/base/text.h"
#include "common/model/message.h"

/* One clause for the node, with each probe that accounts for its verdict. */
static void add_cause(struct strlist *causes, const struct instance_snapshot *snapshot,
                      const char *node, enum probe_verdict verdict)
{
    const struct probes *probes = &snapshot->configuration->probes;
    cleanup_strlist struct strlist parts = { 0 };

    for (size_t i = 0; i < probes->count; i++) {
        const char *name = probes->items[i].name;
        const struct probe_row *row =
            probe_rows_find(&snapshot->instance->status.probes, node, name);

        if (!row && verdict == PROBES_AWAITED)
            strlist_addf(&parts, "probe %s has no result yet", name);
        else if (row && row->state == PROBE_FAILED)
            strlist_addf(&parts, "probe %s fails (%s)", name, text_or(row->message, "no message"));
        else if (row && row->state == PROBE_UNKNOWN)
            strlist_addf(&parts, "probe %s gives no result (%s)", name,
                         text_or(row->message, "no message"));
    }

    cleanup_free char *joined = message_names(&parts, MAX_PROBES);
    strlist_addf(causes, "on %s, %s", node, joined);
}

static void add_succeeded(const struct condition_builder *builder, const struct strlist *passing,
                          const struct strlist *causes)
{
    /* The two lists share the message's ten names. */
    size_t causes_shown = MIN(causes->count, MAX_LISTED - MIN(passing->count, MAX_LISTED / 2));
    cleanup_free char *names = message_names(passing, MAX_LISTED - causes_shown);
    cleanup_free char *clauses = message_clauses(causes, causes_shown);

    if (causes->count == 0)
        condition_builder_add(builder, CONDITION_PROBES_PASSING, CONDITION_TRUE,
                              REASON_PROBES_SUCCEEDED, "All probes pass on %s.", names);
    else
        condition_builder_add(builder, CONDITION_PROBES_PASSING, CONDITION_TRUE,
                              REASON_PROBES_SUCCEEDED, "All probes pass on %s. But %s.", names,
                              clauses);
}

void probes_passing_add_condition(const struct condition_builder *builder,
                                  const struct instance_snapshot *snapshot,
                                  const struct membership *membership)
{
    cleanup_strlist struct strlist passing = { 0 };
    cleanup_strlist struct strlist causes = { 0 };
    size_t failing = 0;
    size_t awaited = 0;

    if (!snapshot->configuration || snapshot->configuration->probes.count == 0)
        return;

    for (size_t i = 0; i < membership->count; i++) {
        const struct member *member = &membership->members[i];

        if (member->standing != STANDING_HEALTHY)
            continue;
        if (member->probes == PROBES_PASSING)
            strlist_add(&passing, member->name);
        else
            add_cause(&causes, snapshot, member->name, member->probes);
        failing += member->probes == PROBES_FAILING ? 1 : 0;
        awaited += member->probes == PROBES_AWAITED ? 1 : 0;
    }

    cleanup_free char *clauses = message_clauses(&causes, MAX_LISTED);

    if (passing.count > 0)
        add_succeeded(builder, &passing, &causes);
    else if (causes.count == 0)
        condition_builder_add(builder, CONDITION_PROBES_PASSING, CONDITION_UNKNOWN,
                              REASON_PROBE_PENDING, "No node sees the device, so none probes it.");
    else if (failing == causes.count)
        condition_builder_add(builder, CONDITION_PROBES_PASSING, CONDITION_FALSE,
                              REASON_PROBE_FAILED, "No node passes all probes: %s.", clauses);
    else
        condition_builder_add(builder, CONDITION_PROBES_PASSING, CONDITION_UNKNOWN,
                              REASON_PROBE_PENDING, "No node has passed all probes%s: %s.",
                              awaited > 0 ? " yet" : "", clauses);

    if (causes.count == 0)
        condition_builder_weigh(builder, WEIGHT_CONSEQUENCE);
    else if (awaited > 0)
        condition_builder_weigh(builder, WEIGHT_PASSING);
}
