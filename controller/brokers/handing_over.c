#include "controller/brokers/handing_over.h"

#include "common/base/text.h"
#include "common/model/manifests.h"
#include "common/model/slots.h"
#include "controller/status/write_targets.h"

/* After the Pod's end. Even an agent that knows no handovers has freed the slot by then. */
#define RELEASE_PATIENCE_MS (40 * SECOND_MS)

static struct handover *handover_of(const struct instance *instance, const char *pod,
                                    const char *from, const char *to)
{
    struct handover *handover = handover_new(pod, from, to);

    for (size_t i = 0; i < instance->status.holders.count; i++) {
        const struct holder_row *row = &instance->status.holders.items[i];

        /* A claim's slot is the scheduler's to pass on, and is freed as the Pod ends. */
        if (text_equal(row->pod, pod) && text_equal(row->node, from) &&
            text_equal(row->namespace, instance->object.namespace) &&
            !slot_holder_is_claim(strmap_get(&instance->device_usage, row->slot)))
            strlist_add(&handover->slots, row->slot);
    }
    return handover;
}

const char *handover_target(const struct instance_snapshot *snapshot, const struct broker *pod)
{
    const struct handover *stored = snapshot->instance->status.handover;

    return stored && text_equal(stored->pod, pod->object.name) ? stored->to : NULL;
}

bool handover_prepare(const struct instance_snapshot *snapshot, const struct broker *pod,
                      const char *to, bool must_announce, struct broker_plan *plan)
{
    const struct instance *instance = snapshot->instance;
    bool can_announce = write_history_get(plan->context->writes, TARGET_STATUS)->failures == 0;

    /* Another broker's is under way. */
    if (plan->handover)
        return false;

    plan->handover = handover_of(instance, pod->object.name, pod->node, to);

    bool needs_lead =
        plan->handover->slots.count > 0 && !instance_has_free_slot(instance) && can_announce;

    if (!text_equal(handover_target(snapshot, pod), to))
        return !needs_lead && !must_announce;
    return !needs_lead ||
           moment_reached(plan->now, snapshot->memory->handover_ms + HANDOVER_LEAD_MS,
                          &plan->recheck_ms);
}

static const struct broker *find_pod(const struct instance_snapshot *snapshot, const char *name)
{
    for (size_t i = 0; i < snapshot->broker_count; i++) {
        if (snapshot->brokers[i]->kind == BROKER_POD &&
            text_equal(snapshot->brokers[i]->object.name, name))
            return snapshot->brokers[i];
    }
    return NULL;
}

static bool can_let_go(const struct instance_snapshot *snapshot, const char *node)
{
    const struct node_view *view = snapshot_node(snapshot, node);

    return view->agent != AGENT_LOST && node_view_is_ready(view);
}

static void carry_on(const struct instance_snapshot *snapshot, const struct handover *stored,
                     struct candidates free_nodes, struct broker_plan *plan)
{
    const struct broker *pod = find_pod(snapshot, stored->pod);

    /* While the Pod stays, whoever moves it renews the handover. */
    if (pod && !broker_plan_is_leaving(plan, pod))
        return;
    if (!pod && moment_reached(plan->now, snapshot->memory->handover_ms + RELEASE_PATIENCE_MS,
                               &plan->recheck_ms))
        return;
    if (candidates_find(free_nodes, stored->to) && can_let_go(snapshot, stored->from)) {
        plan->handover = handover_copy(stored);
        plan->handover->has_ended = !pod;
        plan->predecessor_has_left = true;
    }
}

static void begin_late(const struct instance_snapshot *snapshot,
                       const struct membership *membership, const struct member *heir,
                       struct broker_plan *plan)
{
    const struct instance *instance = snapshot->instance;

    for (size_t i = 0; i < instance->status.holders.count && !plan->handover; i++) {
        const struct holder_row *row = &instance->status.holders.items[i];
        const struct member *member = membership_find(membership, row->node);
        cleanup_free char *name = broker_pod_name(instance, row->node);
        const struct broker *pod = find_pod(snapshot, name);
        bool may_come_back = member && placement_obstacle(snapshot, member) == OBSTACLE_NONE &&
                             !(member->probes == PROBES_FAILING && heir->probes != PROBES_FAILING);

        if (text_equal(row->pod, name) && (!pod || broker_plan_is_leaving(plan, pod)) &&
            !may_come_back && can_let_go(snapshot, row->node)) {
            plan->handover = handover_of(instance, name, row->node, heir->name);
            plan->handover->has_ended = !pod;
            plan->predecessor_has_left = true;
        }
    }
}

void handover_follow(const struct instance_snapshot *snapshot, const struct membership *membership,
                     struct candidates free_nodes, struct broker_plan *plan)
{
    const struct handover *stored = snapshot->instance->status.handover;

    if (stored)
        carry_on(snapshot, stored, free_nodes, plan);
    else if (free_nodes.count > 0)
        begin_late(snapshot, membership, free_nodes.items[0].member, plan);
}

bool handover_holds_up(const struct instance_snapshot *snapshot, const char *node,
                       const struct broker_plan *plan)
{
    const struct instance *instance = snapshot->instance;
    const struct handover *handover = plan->handover;

    if (!handover || !text_equal(handover->to, node) || instance_has_free_slot(instance))
        return false;
    for (size_t i = 0; i < handover->slots.count; i++) {
        const char *holder = strmap_get(&instance->device_usage, handover->slots.items[i]);

        if (holder && text_equal(slot_holder_node(holder), handover->from))
            return true;
    }
    return false;
}
