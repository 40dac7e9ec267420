#include "controller/brokers/verdict.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/memory.h"
#include "common/base/text.h"
#include "common/model/last_words.h"
#include "common/model/slot_obstacle.h"
#include "controller/brokers/broker_context.h"

/* A start or an end that takes longer counts as a fault. */
#define PATIENCE_MS MINUTE_MS

/* Events are first read after the shortest interval, and then ever less often. */
#define SHORTEST_READ_INTERVAL_MS (5 * SECOND_MS)
#define LONGEST_READ_INTERVAL_MS (5 * MINUTE_MS)

/* A time further ahead than any relapse lasts comes from a wrong clock on the node. */
#define LONGEST_DISTRUST_MS (11 * MINUTE_MS)

void verdict_done(struct verdict *verdict)
{
    free(verdict->cause);
}

static const struct broker_warning *warning_of(const struct instance_snapshot *snapshot,
                                               const struct broker *broker)
{
    const struct table *warnings = snapshot->context->warnings;

    return warnings ? table_get(warnings, broker->object.uid) : NULL;
}

static bool is_on_unready_node(const struct instance_snapshot *snapshot,
                               const struct broker *broker)
{
    const struct node *node = snapshot_node(snapshot, text_or(broker->node, ""))->node;

    return node && !node->ready;
}

static bool has_pod(const struct instance_snapshot *snapshot, const struct broker *job)
{
    for (size_t i = 0; i < snapshot->broker_count; i++) {
        if (text_equal(snapshot->brokers[i]->owner_uid, job->object.uid))
            return true;
    }
    return false;
}

static bool may_relapse(const struct broker *broker, struct moment now, int64_t *recheck_ms)
{
    return broker->relapse && (!broker->cause || broker->wait == WAIT_FOR_READINESS) &&
           broker->trusted_at_ms < now.wall_ms + LONGEST_DISTRUST_MS &&
           !moment_reached_wall(now, broker->trusted_at_ms, recheck_ms);
}

static bool only_events_tell(const struct instance_snapshot *snapshot, const struct broker *broker)
{
    if (broker->kind == BROKER_JOB)
        return broker->wait == WAIT_FOR_START && !has_pod(snapshot, broker);

    return (broker->wait == WAIT_FOR_START || broker->wait == WAIT_FOR_READINESS) &&
           !is_on_unready_node(snapshot, broker);
}

static bool is_time_to_read(const struct broker *broker, const struct broker_warning *known,
                            struct moment now, int64_t *recheck_ms)
{
    if (!known)
        return moment_reached_wall(now, broker->waiting_since_ms + SHORTEST_READ_INTERVAL_MS,
                                   recheck_ms);

    int64_t interval_ms =
        MAX((known->read_ms - known->first_read_ms) / 2, SHORTEST_READ_INTERVAL_MS);
    return moment_reached(now, known->read_ms + MIN(interval_ms, LONGEST_READ_INTERVAL_MS),
                          recheck_ms);
}

const struct broker *verdict_lacks_events(const struct instance_snapshot *snapshot,
                                          struct moment now, int64_t *recheck_ms)
{
    for (size_t i = 0; snapshot->context->warnings && i < snapshot->broker_count; i++) {
        const struct broker *broker = snapshot->brokers[i];
        bool keeps_crashing = broker->crash_looping || may_relapse(broker, now, recheck_ms);

        if ((only_events_tell(snapshot, broker) ||
             (keeps_crashing && broker->may_be_killed_by_probe)) &&
            is_time_to_read(broker, warning_of(snapshot, broker), now, recheck_ms))
            return broker;
    }
    return NULL;
}

/* As when a broker moves to another node. Each has the Instance's name in its own. */
static bool other_broker_holds_slot(const struct instance *instance)
{
    for (size_t i = 0; i < instance->status.holders.count; i++) {
        if (strstr(instance->status.holders.items[i].pod, instance->object.name))
            return true;
    }
    return false;
}

static struct verdict explain_slot(const struct instance_snapshot *snapshot,
                                   const struct broker *pod, bool is_overdue)
{
    const struct instance *instance = snapshot->instance;
    const struct strlist *nodes = instance->status.healthy_nodes.count > 0
                                      ? &instance->status.healthy_nodes
                                      : &instance->nodes;

    /* A Job's Pod is meant for no node in particular. */
    const char *node = text_or(pod->node, nodes->count > 0 ? nodes->items[0] : "any node");
    const struct agent_lease *lease = snapshot_node(snapshot, node)->lease;
    struct slot_obstacle obstacle = slot_obstacle_find(instance, node);

    if (obstacle.cause)
        return (struct verdict){ obstacle.cause,
                                 obstacle.will_pass || other_broker_holds_slot(instance) };
    if (lease && lease->record.kubelet_problem)
        return (struct verdict){ xasprintf("%s: on %s, %s", pod->cause, node,
                                           lease->record.kubelet_problem) };

    /* A kubelet takes up to 10 s to tell the scheduler of a new device. */
    return (struct verdict){ xasprintf("%s: it waits for the device to be offered on %s",
                                       is_overdue ? pod->cause : "is starting", node),
                             true };
}

static char *with_warning(const char *cause, const struct broker_warning *warning)
{
    cleanup_free char *quotation = quotation_of(warning->message);

    return xasprintf("%s. Its Warning Event %s%s", cause, warning->reason, quotation);
}

static struct verdict explain_crashes(const struct instance_snapshot *snapshot,
                                      const struct broker *pod, const char *cause)
{
    const struct broker_warning *warning = warning_of(snapshot, pod);

    if (pod->may_be_killed_by_probe && warning && warning->reason)
        return (struct verdict){ with_warning(cause, warning) };
    return (struct verdict){ xstrdup(cause) };
}

static struct verdict explain(const struct instance_snapshot *snapshot, const struct broker *broker,
                              bool is_overdue)
{
    const struct broker_warning *warning = warning_of(snapshot, broker);
    bool is_stuck = broker->kind == BROKER_POD && broker->wait == WAIT_FOR_START;

    if (broker->wait != WAIT_NONE && is_on_unready_node(snapshot, broker))
        return (struct verdict){ xasprintf("%s, and its Node is not Ready", broker->cause) };
    if (broker->wait == WAIT_FOR_SLOT)
        return explain_slot(snapshot, broker, is_overdue);
    if (broker->crash_looping && broker->wait == WAIT_NONE && broker->cause)
        return explain_crashes(snapshot, broker, broker->cause);

    /* Many a program fails its readiness probe while it starts. */
    if (warning && warning->reason && only_events_tell(snapshot, broker))
        return (
            struct verdict){ with_warning(is_stuck ? "is stuck starting" : broker->cause, warning),
                             text_equal(warning->reason, "Unhealthy") };
    return (struct verdict){ xstrdup_or_null(broker->cause), broker->wait != WAIT_NONE };
}

/* Each crash leaves other times in its log. Keeping the stored words saves a write. */
static void keep_stored_words(const struct instance *instance, const struct broker *broker,
                              char **cause)
{
    const struct resource_row *row =
        resource_rows_find(&instance->status.resources, broker->object.uid);
    cleanup_free char *sentence = broker_describe(broker, *cause);

    if (row && quotations_are_alike(row->message, sentence)) {
        size_t lead = strlen(sentence) - strlen(*cause) - strlen(".");

        free(*cause);
        *cause = xstrndup(row->message + lead, strlen(row->message) - lead - strlen("."));
    }
}

struct verdict verdict_on_broker(const struct instance_snapshot *snapshot,
                                 const struct broker *broker, struct broker_plan *plan)
{
    const char *cut_off = strmap_get(&plan->cut_off, text_or(broker->node, ""));
    bool is_overdue = plan->now.wall_ms >= broker->waiting_since_ms + PATIENCE_MS;
    struct verdict verdict = may_relapse(broker, plan->now, &plan->recheck_ms)
                                 ? explain_crashes(snapshot, broker, broker->relapse)
                                 : explain(snapshot, broker, is_overdue);

    if (!verdict.cause && cut_off && broker->state == BROKER_READY)
        verdict.cause = xasprintf("is cut off from the device: %s", cut_off);
    if (verdict.is_passing &&
        moment_reached_wall(plan->now, broker->waiting_since_ms + PATIENCE_MS, &plan->recheck_ms))
        verdict.is_passing = false;
    if (verdict.cause)
        keep_stored_words(snapshot->instance, broker, &verdict.cause);
    return verdict;
}
