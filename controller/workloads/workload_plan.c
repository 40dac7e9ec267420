#include "controller/workloads/workload_plan.h"

#include <string.h>

#include "common/base/text.h"
#include "common/model/message.h"

/* Users' Pods are not watched, and without a row nothing else tells of one's end. */
#define READ_INTERVAL_MS (15 * SECOND_MS)

/* Until its kubelet has reported the loss, the scheduler would put a successor on the same node. */
#define KUBELET_REPORT_MS (11 * SECOND_MS)

/* Holds end with changes that queue no holding. */
#define HOLD_RECHECK_MS (2 * SECOND_MS)

static enum plight plight_of(const struct holding *holding, struct moment now, int64_t *recheck_ms)
{
    if (!holding->is_lost)
        return holding->is_changed ? PLIGHT_CHANGED : PLIGHT_NONE;

    /* The node stays a member for as long as anything holds its deadline. */
    if (holding->is_member || !moment_reached_wall(now, holding->grace_ends_ms, recheck_ms))
        return PLIGHT_LOST;
    return PLIGHT_GONE;
}

/* Whether the node's agent is alive, and looks for such devices without trouble. */
static bool evidence_is_firm(const struct workload_snapshot *snapshot, struct moment now)
{
    const struct configuration *configuration = snapshot->configuration;
    const struct agent_lease *lease = snapshot->node.lease;
    const struct discovery_report *report =
        lease ? agent_record_find(&lease->record, &configuration->object) : NULL;
    cleanup_free char *problem = configuration_problem(configuration);

    if (problem || snapshot->most_agents_lost || now.steady_ms < snapshot->settled_at_ms ||
        snapshot->node.agent != AGENT_LIVE)
        return false;

    /* A node that the Configuration no longer selects has no report, and has given the device up.
     */
    if (!report)
        return snapshot->node.node &&
               !strmap_includes(&snapshot->node.node->labels, &configuration->node_selector);
    return !discovery_report_is_failure(report) &&
           !discovery_report_doubt(report, basename(snapshot->holding->instance_key));
}

static bool asks_for_eviction(const struct configuration *configuration, enum plight plight)
{
    return plight == PLIGHT_CHANGED ? configuration->evicts_on_change
                                    : configuration->evicts_on_loss;
}

/* A sentence on what becomes of the Pod. The caller owns it. */
static char *describe_fate(const struct workload_snapshot *snapshot, enum plight plight)
{
    const struct holding *holding = snapshot->holding;
    cleanup_free char *deadline = timestamp_format(holding->grace_ends_ms);

    if (!asks_for_eviction(snapshot->configuration, plight))
        return xstrdup(plight == PLIGHT_LOST ? "This Pod is left running."
                                             : "Delete this Pod to have it start anew.");
    if (!holding->is_replaceable)
        return xstrdup("This Pod is not evicted, because no controller would replace it.");
    if (plight == PLIGHT_LOST)
        return xasprintf("Unless it returns, this Pod is evicted after %s.", deadline);
    return xstrdup("This Pod is to be evicted.");
}

static void tell(const struct workload_snapshot *snapshot, struct workload_plan *plan)
{
    const struct holding *holding = snapshot->holding;
    const char *instance = basename(holding->instance_key);
    cleanup_free char *device = message_device(holding->device);
    cleanup_free char *fate = describe_fate(snapshot, plan->plight);
    cleanup_free char *evidence =
        holding->evidence ? xasprintf(": %s", holding->evidence) : xstrdup("");

    plan->step = WORKLOAD_TELL;
    if (plan->plight == PLIGHT_LOST)
        events_add(&plan->events, true, "DeviceLost", "%s (Instance %s) is not seen by %s%s. %s",
                   device, instance, holding->node, evidence, fate);
    else if (plan->plight == PLIGHT_GONE)
        events_add(&plan->events, true, "DeviceGone",
                   "%s (Instance %s) has not returned to %s within its grace period. %s", device,
                   instance, holding->node, fate);
    else if (plan->plight == PLIGHT_CHANGED)
        events_add(&plan->events, true, "DeviceChanged",
                   "%s (Instance %s) has other paths or properties than this Pod was given. %s",
                   device, instance, fate);
    else
        events_add(&plan->events, false, "DeviceReturned", "%s (Instance %s) is seen by %s again.",
                   device, instance, holding->node);
}

static void consider_eviction(const struct workload_snapshot *snapshot, struct moment now,
                              struct workload_plan *plan)
{
    const struct holding *holding = snapshot->holding;
    cleanup_free char *id =
        message_device_id(text_or(holding->device, basename(holding->instance_key)));

    if (plan->plight == PLIGHT_LOST || !holding->is_replaceable ||
        !asks_for_eviction(snapshot->configuration, plan->plight))
        return;
    if (plan->plight == PLIGHT_GONE && !snapshot->configuration->uses_dra &&
        !moment_reached_wall(now, holding->lost_ms + KUBELET_REPORT_MS, &plan->recheck_ms))
        return;
    if (!evidence_is_firm(snapshot, now)) {
        plan->recheck_ms = MIN(plan->recheck_ms, now.steady_ms + HOLD_RECHECK_MS);
        return;
    }

    plan->step = WORKLOAD_EVICT;
    events_add(&plan->events, false, "WorkloadEvicted",
               "Evicted Pod %s/%s because device %s %s on %s.", holding->namespace, holding->pod,
               id, plan->plight == PLIGHT_GONE ? "is gone" : "has changed", holding->node);
}

struct workload_plan workload_plan_compute(const struct workload_snapshot *snapshot,
                                           struct moment now)
{
    const struct holding *holding = snapshot->holding;
    struct workload_plan plan = { .recheck_ms = NEVER_MS };

    plan.plight = plight_of(holding, now, &plan.recheck_ms);

    bool is_over = plan.plight == PLIGHT_NONE && (holding->told == PLIGHT_NONE || holding->is_void);

    if (!snapshot->configuration || snapshot->configuration->object.terminating || is_over ||
        (holding->is_void && !holding->has_row))
        plan.step = WORKLOAD_FORGET;
    else if (holding->is_void)
        plan.step = WORKLOAD_REST;
    else if (holding->read_ms == 0 ||
             (!holding->has_row &&
              moment_reached(now, holding->read_ms + READ_INTERVAL_MS, &plan.recheck_ms)))
        plan.step = WORKLOAD_READ;
    else if (holding->unread_claims.count > 0)
        plan.step = WORKLOAD_READ_CLAIM;
    else if (holding->told != plan.plight)
        tell(snapshot, &plan);
    else
        consider_eviction(snapshot, now, &plan);
    return plan;
}
