#include "controller/configuration/started.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/base/buffer.h"
#include "common/base/text.h"
#include "common/model/message.h"
#include "controller/configuration/remarks.h"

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
    struct remarks failures;
    struct remarks breakdowns; /* the failures that make it unready even if other nodes discover */
    struct remarks notes;
    struct remarks faults;
    const char *fault_reason;
    struct strlist silent; /* selected, and yet to report */
    struct strlist lost;   /* selected, and lost */
};

static void tally_done(struct tally *tally)
{
    remarks_done(&tally->failures);
    remarks_done(&tally->breakdowns);
    remarks_done(&tally->notes);
    remarks_done(&tally->faults);
    strlist_done(&tally->silent);
    strlist_done(&tally->lost);
}

bool agent_is_selected(const struct configuration *configuration, const struct agent_view *agent)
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

static void count_fault(struct tally *tally, const char *reason, const char *cause,
                        const char *node)
{
    remarks_add(&tally->faults, cause, node);
    tally->fault_reason = text_or(tally->fault_reason, reason);
}

static void count_report(struct tally *tally, const struct discovery_report *report,
                         const struct agent_view *agent)
{
    const char *node = agent->node->object.name;
    const char *kubelet_problem = agent->lease->record.kubelet_problem;

    for (size_t i = 0; i < report->notes.count; i++)
        remarks_add(&tally->notes, report->notes.items[i], node);
    for (size_t i = 0; i < report->faults.count; i++)
        count_fault(tally, known_fault(report->faults.entries[i].key),
                    report->faults.entries[i].value, node);
    if (kubelet_problem && agent->node->has_kubelet && report->devices > 0)
        count_fault(tally, REASON_NOT_OFFERED, kubelet_problem, node);

    if (discovery_report_is_failure(report)) {
        const char *cause = text_or(report->cause, report->reason);

        /* A handler may well run on some nodes only. */
        if (!text_equal(report->reason, REASON_HANDLER_NOT_FOUND))
            remarks_add(&tally->breakdowns, cause, node);
        remarks_add(&tally->failures, cause, node);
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
        if (!agent_is_selected(configuration, agent))
            continue;

        tally->any_heard |= agent->was_heard && !agent->is_lost;
        if (agent->is_lost)
            strlist_addf(&tally->lost, "%s (its Node is %s)", node,
                         agent->node->ready ? "Ready" : "not Ready");
        else if (report)
            count_report(tally, report, agent);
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

        if (agent->is_lost || !agent_is_selected(configuration, agent))
            continue;
        if (!report || report->generation < configuration->object.generation)
            any_late = true;
        else if (!discovery_report_is_failure(report))
            return false;
    }
    return any_late;
}

static void add_all_remarks(struct buffer *message, const struct tally *tally)
{
    size_t lists = MIN(remarks_count(&tally->failures), MAX_DISTINCT_REMARKS) +
                   MIN(remarks_count(&tally->notes), MAX_DISTINCT_REMARKS);
    size_t names_each = MAX_LISTED / MAX(lists, 1);

    remarks_add_sentences(&tally->failures, "Discovery fails on", names_each, message);
    remarks_add_sentences(&tally->notes, "Note from", names_each, message);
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
    bool fails_in_part = tally.discovering > 0 && remarks_count(&tally.breakdowns) > 0;
    if (!tally.fault_reason && !fails_in_part)
        return NULL;

    size_t lists = remarks_count(&tally.faults) + remarks_count(&tally.breakdowns);
    size_t names_each = MAX_LISTED / MIN(lists, MAX_DISTINCT_REMARKS);

    remarks_add_sentences(&tally.faults, "On", names_each, &message);
    if (fails_in_part)
        remarks_add_sentences(&tally.breakdowns, "Discovery fails on", names_each, &message);
    *ret_reason = text_or(tally.fault_reason, failure_reasons[tally.failure_rank]);
    return buffer_take(&message);
}

void started_add_condition(const struct condition_builder *builder,
                           const struct configuration *configuration, struct fleet fleet,
                           size_t seen_instances, bool is_recent)
{
    const struct condition *stored = conditions_find(builder->stored, CONDITION_STARTED);
    CLEANUP(tally_done) struct tally tally = { 0 };
    cleanup_buffer struct buffer message = { 0 };
    const char *reason = REASON_NO_AGENT;

    count_agents(configuration, fleet, &tally);
    bool has_reports = tally.discovering > 0 || remarks_count(&tally.failures) > 0;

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
    if (!has_reports && tally.silent.count > 0 && is_recent)
        condition_builder_weigh(builder, WEIGHT_PASSING);
}
