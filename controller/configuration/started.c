#include "controller/configuration/started.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/base/buffer.h"
#include "common/base/table.h"
#include "common/base/text.h"
#include "controller/status/message.h"

#define MAX_DISTINCT_REMARKS 5

/* When nodes fail in different ways, the reason is the first of these: what is wrong with the
 * Configuration comes before what is wrong with a node. */
static const char *const failure_reasons[] = {
    REASON_INVALID_DETAILS,  REASON_PROPERTY_NOT_FOUND, REASON_NAME_CONFLICT,
    REASON_DISCOVERY_FAILED, REASON_HANDLER_NOT_FOUND,
};

struct tally {
    size_t discovering;
    size_t most_devices;
    size_t live_agents;
    size_t failure_rank;
    bool any_heard;
    struct table failures; /* cause to the list of nodes that give it */
    struct table notes;    /* likewise */
    struct table faults;   /* likewise */
    const char *fault_reason;
    struct strlist silent; /* selected, and yet to report */
    struct strlist lost;   /* selected, and lost */
};

static void node_list_free(void *nodes)
{
    strlist_done(nodes);
    free(nodes);
}

static void tally_done(struct tally *tally)
{
    table_done(&tally->failures, node_list_free);
    table_done(&tally->notes, node_list_free);
    table_done(&tally->faults, node_list_free);
    strlist_done(&tally->silent);
    strlist_done(&tally->lost);
}

static void add_remark(struct table *remarks, const char *remark, const char *node)
{
    struct strlist *nodes = table_get(remarks, remark);

    if (!nodes) {
        nodes = NEW(struct strlist);
        table_put(remarks, remark, nodes);
    }
    strlist_add(nodes, node);
}

static bool is_selected(const struct configuration *configuration, const struct agent_view *agent)
{
    return strmap_includes(&agent->node->labels, &configuration->node_selector);
}

static size_t rank_of(const char *reason)
{
    size_t unknown_rank = 0;

    for (size_t i = 0; i < ARRAY_LEN(failure_reasons); i++) {
        if (text_equal(failure_reasons[i], reason))
            return i;
        if (text_equal(failure_reasons[i], REASON_DISCOVERY_FAILED))
            unknown_rank = i;
    }
    return unknown_rank;
}

/* The word comes from an agent, and the API server would refuse a status with a malformed one. */
static const char *known_fault(const char *reason)
{
    static const char *const reasons[] = { REASON_CREATE_FAILED, REASON_NOT_OFFERED,
                                           REASON_NODE_NAME_CLASH, REASON_CANNOT_TELL };

    for (size_t i = 0; i < ARRAY_LEN(reasons); i++) {
        if (text_equal(reasons[i], reason))
            return reasons[i];
    }
    return REASON_REPORT_FAILED;
}

static void count_report(struct tally *tally, const struct discovery_report *report,
                         const char *node)
{
    for (size_t i = 0; i < report->notes.count; i++)
        add_remark(&tally->notes, report->notes.items[i], node);
    for (size_t i = 0; i < report->faults.count; i++) {
        add_remark(&tally->faults, report->faults.entries[i].value, node);
        tally->fault_reason =
            text_or(tally->fault_reason, known_fault(report->faults.entries[i].key));
    }

    if (discovery_report_is_failure(report)) {
        add_remark(&tally->failures, text_or(report->cause, report->reason), node);
        tally->failure_rank = MIN(tally->failure_rank, rank_of(report->reason));
        return;
    }
    tally->discovering++;
    tally->most_devices = MAX(tally->most_devices, (size_t)MAX(report->devices, 0));
}

static void count_agents(const struct configuration *configuration, struct fleet fleet,
                         struct tally *tally)
{
    tally->failure_rank = ARRAY_LEN(failure_reasons) - 1;

    for (size_t i = 0; i < fleet.count; i++) {
        const struct agent_view *agent = &fleet.agents[i];
        const char *node = agent->node->object.name;
        const struct discovery_report *report =
            agent_record_find(&agent->lease->record, &configuration->object);

        tally->live_agents += agent->is_lost ? 0 : 1;
        if (!is_selected(configuration, agent))
            continue;

        tally->any_heard |= agent->was_heard && !agent->is_lost;
        if (agent->is_lost)
            strlist_add(&tally->lost, node);
        else if (report)
            count_report(tally, report, node);
        else
            strlist_add(&tally->silent, node);
    }
}

bool started_awaits_reports(const struct configuration *configuration, struct fleet fleet)
{
    bool any_late = false;

    for (size_t i = 0; i < fleet.count; i++) {
        const struct agent_view *agent = &fleet.agents[i];
        const struct discovery_report *report =
            agent_record_find(&agent->lease->record, &configuration->object);

        if (agent->is_lost || !is_selected(configuration, agent))
            continue;
        if (!report || report->generation < configuration->object.generation)
            any_late = true;
        else if (!discovery_report_is_failure(report))
            return false;
    }
    return any_late;
}

/* Adds "<lead> a and b: <remark>." for each remark. */
static void add_remarks(struct buffer *message, const char *lead, const struct table *remarks,
                        size_t names_each)
{
    size_t shown = 0;

    TABLE_FOREACH(entry, remarks) {
        buffer_separate(message, " ");
        if (shown++ == MAX_DISTINCT_REMARKS) {
            buffer_printf(message, "And %zu more.", table_count(remarks) - MAX_DISTINCT_REMARKS);
            return;
        }

        cleanup_free char *names = message_names(table_value(entry), names_each);
        cleanup_free char *sentence = message_sentence(table_key(entry));
        buffer_printf(message, "%s %s: %s", lead, names, sentence);
    }
}

static void add_all_remarks(struct buffer *message, const struct tally *tally)
{
    size_t lists = MIN(table_count(&tally->failures), MAX_DISTINCT_REMARKS) +
                   MIN(table_count(&tally->notes), MAX_DISTINCT_REMARKS);
    size_t names_each = MAX_LISTED / MAX(lists, 1);

    add_remarks(message, "Discovery fails on", &tally->failures, names_each);
    add_remarks(message, "Note from", &tally->notes, names_each);
}

static void describe_no_agent(struct buffer *message, const struct configuration *configuration,
                              const struct tally *tally)
{
    if (tally->silent.count > 0) {
        cleanup_free char *names = message_names(&tally->silent, MAX_LISTED);
        buffer_printf(message, "No agent has a result yet; waiting for %s.", names);
    } else if (tally->lost.count > 0) {
        cleanup_free char *names = message_names(&tally->lost, MAX_LISTED);
        buffer_printf(message, "Every agent that could discover it is lost: %s.", names);
    } else if (tally->live_agents > 0) {
        buffer_add(message, "No agent runs on a Node that matches spec.nodeSelector (");
        for (size_t i = 0; i < configuration->node_selector.count; i++)
            buffer_printf(message, "%s%s=%s", i > 0 ? ", " : "",
                          configuration->node_selector.entries[i].key,
                          configuration->node_selector.entries[i].value);
        buffer_add(message, ").");
    } else {
        buffer_add(message,
                   "No agent is running: none renews a Lease in the controller's namespace.");
    }
}

char *started_describe_faults(const struct configuration *configuration, struct fleet fleet,
                              const char **ret_reason)
{
    CLEANUP(tally_done) struct tally tally = { 0 };
    struct buffer message = { 0 };

    count_agents(configuration, fleet, &tally);
    if (!tally.fault_reason)
        return NULL;

    add_remarks(&message, "On", &tally.faults,
                MAX_LISTED / MIN(table_count(&tally.faults), MAX_DISTINCT_REMARKS));
    *ret_reason = tally.fault_reason;
    return buffer_take(&message);
}

void started_add_condition(const struct condition_builder *builder,
                           const struct configuration *configuration, struct fleet fleet,
                           size_t seen_instances)
{
    const struct condition *stored = conditions_find(builder->stored, CONDITION_STARTED);
    CLEANUP(tally_done) struct tally tally = { 0 };
    cleanup_buffer struct buffer message = { 0 };
    const char *reason = REASON_NO_AGENT;

    count_agents(configuration, fleet, &tally);
    bool has_reports = tally.discovering > 0 || table_count(&tally.failures) > 0;

    if (has_reports && !tally.any_heard && stored && text_equal(stored->reason, REASON_NO_AGENT)) {
        /* To a controller that has just started, a dead agent's Lease looks like any other. */
        buffer_add(&message, stored->message);
    } else if (tally.discovering > 0) {
        /* Nodes count a shared device each; Instances lag behind, or may be refused. */
        cleanup_free char *nodes = message_count(tally.discovering, "node");
        cleanup_free char *devices =
            message_count(MAX(seen_instances, tally.most_devices), "device");

        reason = REASON_HANDLER_STARTED;
        buffer_printf(&message, "Handler %s is running on %s and sees %s.",
                      configuration->handler_name, nodes, devices);
        add_all_remarks(&message, &tally);
    } else if (has_reports) {
        reason = failure_reasons[tally.failure_rank];
        add_all_remarks(&message, &tally);
    } else {
        describe_no_agent(&message, configuration, &tally);
    }

    condition_builder_add(builder, CONDITION_STARTED,
                          text_equal(reason, REASON_HANDLER_STARTED) ? CONDITION_TRUE
                                                                     : CONDITION_FALSE,
                          reason, "%s", buffer_text(&message));
}
