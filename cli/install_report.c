#include "cli/install_report.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/model/names.h"
#include "common/model/pod_health.h"

void install_report_done(struct install_report *report)
{
    strlist_done(&report->passed);
    strlist_done(&report->faults);
}

void install_report_crd(struct install_report *report, const struct resource *resource,
                        bool has_status, const struct json *served)
{
    const struct json *resources = json_get(served, "resources");
    cleanup_free char *status = xasprintf("%s/status", resource->plural);

    if (!json_find(resources, "name", resource->plural))
        strlist_addf(&report->faults, "The cluster has no resource %s. Apply this release's crds/.",
                     resource->plural);
    else if (has_status && !json_find(resources, "name", status))
        strlist_addf(&report->faults,
                     "The CRD of %s has no status, so it may be Akri's. Apply this release's "
                     "crds/.",
                     resource->plural);
    else
        strlist_addf(&report->passed, "The cluster serves %s.", resource->plural);
}

void install_report_policy(struct install_report *report, const char *name,
                           const struct json *policy, const struct json *binding)
{
    cleanup_free char *agent =
        xasprintf("'system:serviceaccount:%s:vigla-agent'", report->namespace);
    const struct json *match = json_first(json_at(policy, "spec", "matchConditions"));
    cleanup_strlist struct strlist actions = { 0 };
    const char *fault = NULL;

    json_to_strlist(json_at(binding, "spec", "validationActions"), &actions);
    if (!policy)
        fault = "does not exist";
    else if (!strstr(text_or(json_text_at(match, "expression"), ""), agent))
        fault = "is for the agents of another namespace";
    else if (!strlist_contains(&actions, "Deny"))
        fault = "has no binding that denies";

    if (fault)
        strlist_addf(&report->faults,
                     "The ValidatingAdmissionPolicy %s %s, so an agent can act for other nodes. "
                     "Install Vigla again.",
                     name, fault);
    else
        strlist_addf(&report->passed, "The policy %s holds agents to their node.", name);
}

void install_report_pods(struct install_report *report, const struct json *pods)
{
    JSON_FOREACH(pod, pods) {
        const char *name = text_or(json_text_at(pod, "metadata", "name"), "");
        struct pod_health health =
            pod_health_read(json_get(pod, "spec"), json_get(pod, "status"), false);
        cleanup_free char *cause = health.cause;

        free(health.relapse);

        /* Those that a shutdown or an upgrade has left behind have successors. */
        bool is_over = health.state == BROKER_FAILED || health.state == BROKER_SUCCEEDED ||
                       json_at(pod, "metadata", "deletionTimestamp");
        if (health.state != BROKER_READY && !is_over)
            strlist_addf(&report->faults, "Pod %s %s. See kubectl describe pod -n %s %s", name,
                         text_or(cause, "is not Ready"), report->namespace, name);
    }
}

void install_report_controller(struct install_report *report, bool holds_lease)
{
    if (holds_lease)
        strlist_add(&report->passed, "A controller holds the Lease " CONTROLLER_LEASE ".");
    else
        strlist_addf(&report->faults,
                     "No controller holds the Lease " CONTROLLER_LEASE
                     ". See kubectl describe deployment -n %s vigla-controller",
                     report->namespace);
}

void install_report_agents(struct install_report *report, const struct roster *roster)
{
    size_t alive = 0;

    for (size_t i = 0; i < roster->count; i++) {
        const char *node = roster->items[i].lease->node;

        if (registration_is_lost(&roster->items[i]))
            strlist_addf(&report->faults,
                         "The agent on %s has stopped renewing its Lease. Bring it back, or if it "
                         "is retired run kubectl vigla deregister %s",
                         node, node);
        else
            alive++;
    }

    if (alive > 0)
        strlist_addf(&report->passed, "%zu %s running.", alive,
                     alive == 1 ? "agent is" : "agents are");
    if (roster->count == 0)
        strlist_addf(&report->faults,
                     "No agent is registered. See kubectl describe daemonset -n %s vigla-agent",
                     report->namespace);
}
