#include "controller/brokers/placement.h"

#include <string.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/json/writer.h"
#include "common/model/manifests.h"
#include "common/model/message.h"
#include "common/model/slots.h"
#include "controller/brokers/scheduling.h"

#define MAX_PERIODS_AWAITED 5
#define DRY_RUN_INTERVAL_MS MINUTE_MS

/* For a node that has shown no sign of seeing this Configuration's devices. */
#define UNLIKELY_PEER_PATIENCE_MS (3 * SECOND_MS)

static bool knows_admission(const struct instance_snapshot *snapshot)
{
    return snapshot->context->admission.generation == snapshot->configuration->object.generation;
}

static const struct json *repelling_taint(const struct instance_snapshot *snapshot,
                                          const struct node *node)
{
    const struct json *admitted =
        knows_admission(snapshot) ? snapshot->context->admission.pod_spec : NULL;

    return scheduling_find_taint(
        admitted ? admitted : configuration_pod_spec(snapshot->configuration), node);
}

enum obstacle placement_obstacle(const struct instance_snapshot *snapshot,
                                 const struct member *member)
{
    const struct node *node = member->view->node;
    const struct json *pod_spec = configuration_pod_spec(snapshot->configuration);

    if (snapshot->instance->maintenance.state == MAINTENANCE_DRAINING)
        return OBSTACLE_INSTANCE_DRAINING;
    if (snapshot->instance->maintenance.state == MAINTENANCE_CORDONED)
        return OBSTACLE_INSTANCE_CORDONED;
    if (member->standing != STANDING_HEALTHY)
        return OBSTACLE_DEVICE_UNSEEN;
    if (!node || !node->ready)
        return OBSTACLE_NODE_NOT_READY;
    if (snapshot->dra.problem)
        return OBSTACLE_NO_DRA;
    if (snapshot->configuration->uses_dra && runtime_cdi_support(node->runtime) == CDI_ABSENT)
        return OBSTACLE_NO_CDI;
    if (!scheduling_selects(pod_spec, node))
        return OBSTACLE_NODE_NOT_SELECTED;
    if (!scheduling_has_affinity(pod_spec, node))
        return OBSTACLE_NO_AFFINITY;
    if (node_broker_state(node) == MAINTENANCE_DRAINING)
        return OBSTACLE_DRAINING;
    if (node_broker_state(node) == MAINTENANCE_CORDONED)
        return OBSTACLE_CORDONED;

    /* Last, because kubectl cordon sets a taint too. */
    return repelling_taint(snapshot, node) ? OBSTACLE_TAINTED : OBSTACLE_NONE;
}

bool placement_needs_dry_run(const struct instance_snapshot *snapshot,
                             const struct membership *membership, struct broker_plan *plan)
{
    bool any_tainted = false;

    for (size_t i = 0; i < membership->count; i++)
        any_tainted |= placement_obstacle(snapshot, &membership->members[i]) == OBSTACLE_TAINTED;
    if (!any_tainted || !knows_admission(snapshot))
        return any_tainted;

    /* Nothing tells us of a change to admission, and the user may be making one to get a broker. */
    return (plan->unplaceable_cause || !snapshot->context->admission.pod_spec) &&
           moment_reached(plan->now, snapshot->context->admission.asked_ms + DRY_RUN_INTERVAL_MS,
                          &plan->recheck_ms);
}

const char *placement_why_leave(const struct instance_snapshot *snapshot, const char *node_name)
{
    const struct node *node = snapshot_node(snapshot, node_name)->node;

    if (snapshot->instance->maintenance.state == MAINTENANCE_DRAINING)
        return "the Instance is draining";
    return node && node->maintenance.state == MAINTENANCE_DRAINING ? "its node is draining" : NULL;
}

const char *placement_awaited_for_dra(const struct instance_snapshot *snapshot,
                                      const struct node_view *view)
{
    if (!snapshot->configuration->uses_dra)
        return NULL;
    if (!snapshot->dra.is_known || snapshot->dra.lacks_template)
        return "its ResourceClaimTemplate";
    return !view || (view->lease && view->lease->record.is_dra_driver) ? NULL
                                                                       : "its node's DRA driver";
}

static bool pod_name_is_taken(const struct instance_snapshot *snapshot, const char *node)
{
    cleanup_free char *name = broker_pod_name(snapshot->instance, node);

    for (size_t i = 0; i < snapshot->broker_count; i++) {
        const struct broker *pod = snapshot->brokers[i];

        if (pod->kind == BROKER_POD && pod->owner == OWNED_BY_INSTANCE &&
            (text_equal(pod->object.name, name) || text_equal(pod->node, node)))
            return true;
    }
    return false;
}

/* The longest that a working device needs to pass them all. */
static int64_t time_to_pass_ms(const struct probes *probes)
{
    int64_t longest_ms = 0;

    for (size_t i = 0; i < probes->count; i++) {
        const struct probe *probe = &probes->items[i];
        int64_t periods = MIN(probe->success_threshold - 1, MAX_PERIODS_AWAITED);

        longest_ms = MAX(longest_ms, periods * probe->period_ms + probe->timeout_ms);
    }
    return longest_ms;
}

/* Brokers seldom move, so the node whose probe is quickest must not win for that alone. */
static bool awaits_probes(const struct instance_snapshot *snapshot, const struct member *member,
                          struct broker_plan *plan)
{
    /* An unshared device has no other node. */
    if (!snapshot->instance->shared || member->probes != PROBES_AWAITED)
        return false;

    int64_t since_ms = MAX(instance_memory_member(snapshot->memory, member->name)->reported_ms,
                           snapshot->memory->edited_ms);
    int64_t patience_ms = JOINING_MS + time_to_pass_ms(&snapshot->configuration->probes);
    return !moment_reached(plan->now, since_ms + patience_ms, &plan->recheck_ms);
}

static enum probe_verdict expected_verdict(const struct candidate *candidate)
{
    return candidate->awaits_probes ? PROBES_PASSING : candidate->member->probes;
}

static int compare_candidates(const void *a, const void *b)
{
    const struct candidate *left = a;
    const struct candidate *right = b;
    int left_score = left->member->view->node->maintenance.score;
    int right_score = right->member->view->node->maintenance.score;
    size_t left_brokers = left->member->view->broker_count;
    size_t right_brokers = right->member->view->broker_count;

    if (left->has_unlabelled_pod != right->has_unlabelled_pod)
        return left->has_unlabelled_pod ? -1 : 1;
    if (left->awaits_dra != right->awaits_dra)
        return left->awaits_dra ? 1 : -1;
    if (left->has_failed_before != right->has_failed_before)
        return left->has_failed_before ? 1 : -1;
    if (!left->member->doubt != !right->member->doubt)
        return left->member->doubt ? 1 : -1;
    if (expected_verdict(left) != expected_verdict(right))
        return expected_verdict(left) > expected_verdict(right) ? -1 : 1;
    if (left->is_heir != right->is_heir)
        return left->is_heir ? -1 : 1;
    if (left->keeps_last_slot != right->keeps_last_slot)
        return left->keeps_last_slot ? -1 : 1;
    if (left_score != right_score)
        return left_score > right_score ? -1 : 1;
    if (left->had_predecessor != right->had_predecessor)
        return left->had_predecessor ? -1 : 1;
    if (left_brokers != right_brokers)
        return left_brokers < right_brokers ? -1 : 1;
    return strcmp(left->member->name, right->member->name);
}

/* Then a Pod starts there at once, and elsewhere only when the slot has been freed. */
static bool keeps_last_slot(const struct instance *instance, const char *node, const char *pod)
{
    for (size_t i = 0; i < instance->device_usage.count; i++) {
        const struct strmap_entry *slot = &instance->device_usage.entries[i];
        const struct holder_row *row = holder_rows_find(&instance->status.holders, node, slot->key);

        if (text_equal(slot_holder_node(slot->value), node) && (!row || text_equal(row->pod, pod)))
            return !instance_has_free_slot(instance);
    }
    return false;
}

static bool is_in_status(const struct instance *instance, const char *pod)
{
    for (size_t i = 0; i < instance->status.resources.count; i++) {
        if (text_equal(instance->status.resources.items[i].name, pod))
            return true;
    }
    return false;
}

struct candidates placement_free_nodes(const struct instance_snapshot *snapshot,
                                       const struct membership *membership,
                                       struct broker_plan *plan)
{
    struct candidates free_nodes = { 0 };
    const struct handover *handover = snapshot->instance->status.handover;

    for (size_t i = 0; i < membership->count; i++) {
        const struct member *member = &membership->members[i];

        if (placement_obstacle(snapshot, member) != OBSTACLE_NONE ||
            pod_name_is_taken(snapshot, member->name))
            continue;

        cleanup_free char *name = broker_pod_name(snapshot->instance, member->name);
        enum namesake namesake = broker_backoff_get(plan->context->backoff, name)->namesake;

        *ARRAY_APPEND(free_nodes.items, free_nodes.count) = (struct candidate){
            .member = member,
            .awaits_probes = awaits_probes(snapshot, member, plan),
            .has_unlabelled_pod = namesake == NAMESAKE_UNLABELLED,
            .awaits_dra = placement_awaited_for_dra(snapshot, member->view) != NULL,
            .is_heir = handover && text_equal(handover->to, member->name),
            .keeps_last_slot = keeps_last_slot(snapshot->instance, member->name, name),
            .had_predecessor = is_in_status(snapshot->instance, name),
            .has_failed_before =
                instance_memory_member(snapshot->memory, member->name)->unschedulable ||
                namesake == NAMESAKE_FOREIGN || broker_plan_has_leftover(plan, name),
        };
    }
    ARRAY_SORT(free_nodes.items, free_nodes.count, compare_candidates);

    /* An unshared device's Pod has the same name on every node. */
    if (!snapshot->instance->shared)
        free_nodes.count = MIN(free_nodes.count, 1);
    return free_nodes;
}

const struct candidate *candidates_find(struct candidates candidates, const char *node)
{
    for (size_t i = 0; i < candidates.count; i++) {
        if (text_equal(candidates.items[i].member->name, node))
            return &candidates.items[i];
    }
    return NULL;
}

/* 0 if the peer cannot be expected to report the device, or to take its broker. */
static int64_t patience_with(const struct instance_snapshot *snapshot, const struct node_view *peer)
{
    const struct configuration *configuration = snapshot->configuration;
    const struct agent_record *record = &peer->lease->record;
    const struct discovery_report *report = agent_record_find(record, &configuration->object);
    struct member as_member = { .name = peer->name, .view = peer, .standing = STANDING_HEALTHY };
    bool looks = report ? !discovery_report_is_failure(report)
                        : strlist_contains(&record->handlers, configuration->handler_name);

    if (!looks || !strmap_includes(&peer->node->labels, &configuration->node_selector) ||
        placement_obstacle(snapshot, &as_member) != OBSTACLE_NONE)
        return 0;
    return report && report->devices > 0 ? PEER_PATIENCE_MS : UNLIKELY_PEER_PATIENCE_MS;
}

bool placement_awaits_peer(const struct instance_snapshot *snapshot, const struct candidate *best,
                           struct broker_plan *plan)
{
    const struct node_view *chosen = best->member->view;

    for (size_t i = 0; i < snapshot->peer_count; i++) {
        const struct node_view *peer = &snapshot->peers[i];
        int gain = peer->node->maintenance.score - chosen->node->maintenance.score;
        bool is_better = gain > 0 || (gain == 0 && peer->broker_count < chosen->broker_count);

        if (is_better &&
            !moment_reached(plan->now,
                            snapshot->memory->first_seen_ms + patience_with(snapshot, peer),
                            &plan->recheck_ms))
            return true;
    }
    return false;
}

char *placement_describe(const struct instance_snapshot *snapshot, const struct member *member)
{
    static const char *const phrases[] = {
        [OBSTACLE_NONE] = "still has a terminating broker",
        [OBSTACLE_DEVICE_UNSEEN] = "does not see the device",
        [OBSTACLE_NODE_NOT_READY] = "is not Ready",
        [OBSTACLE_NO_DRA] = "takes none while DRA cannot be used",
        [OBSTACLE_NO_CDI] = "has no CDI in its container runtime",
        [OBSTACLE_NODE_NOT_SELECTED] = "does not match the broker's nodeSelector",
        [OBSTACLE_NO_AFFINITY] = "does not match the broker's required node affinity",
        [OBSTACLE_CORDONED] = "is cordoned",
        [OBSTACLE_DRAINING] = "is draining",
        [OBSTACLE_INSTANCE_CORDONED] = "takes none while the Instance is cordoned",
        [OBSTACLE_INSTANCE_DRAINING] = "takes none while the Instance is draining",
    };
    enum obstacle obstacle = placement_obstacle(snapshot, member);
    const struct json *selector =
        json_get(configuration_pod_spec(snapshot->configuration), "nodeSelector");

    if (obstacle == OBSTACLE_NODE_NOT_SELECTED && selector) {
        cleanup_free char *text = json_write(selector);

        return xasprintf("%s %s %s", member->name, phrases[obstacle], text);
    }
    if (obstacle != OBSTACLE_TAINTED)
        return xasprintf("%s %s", member->name, phrases[obstacle]);

    cleanup_free char *taint =
        scheduling_describe_taint(repelling_taint(snapshot, member->view->node));
    return xasprintf("%s has the taint %s, which the broker does not tolerate", member->name,
                     taint);
}

void placement_explain(const struct instance_snapshot *snapshot,
                       const struct membership *membership, struct broker_plan *plan)
{
    static const char *const reasons[] = {
        [MAINTENANCE_AVAILABLE] = REASON_NO_ELIGIBLE_NODE,
        [MAINTENANCE_CORDONED] = REASON_CORDONED,
        [MAINTENANCE_DRAINING] = REASON_DRAINING,
    };
    cleanup_strlist struct strlist clauses = { 0 };
    enum maintenance_state state = snapshot->instance->maintenance.state;

    if (state != MAINTENANCE_AVAILABLE)
        strlist_addf(&clauses, "the Instance is %s",
                     state == MAINTENANCE_DRAINING ? "draining" : "cordoned");

    for (size_t i = 0;
         snapshot->instance->maintenance.state == MAINTENANCE_AVAILABLE && i < membership->count;
         i++) {
        const struct member *member = &membership->members[i];
        enum obstacle obstacle = placement_obstacle(snapshot, member);
        cleanup_free char *clause = placement_describe(snapshot, member);

        strlist_add(&clauses, clause);
        if (obstacle == OBSTACLE_CORDONED || obstacle == OBSTACLE_DRAINING)
            state = MAX(state, node_broker_state(member->view->node));
    }

    plan->unplaceable_reason = reasons[state];
    if (clauses.count == 0)
        strlist_add(&clauses, "the Instance has no members");
    plan->unplaceable_cause = message_clauses(&clauses, MAX_LISTED);
}
