#include "cli/controller_check.h"

#include "cli/roster.h"
#include "cli/terminal.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/model/names.h"

/* Both times are whole seconds. */
#define ROUNDING_MS (2 * SECOND_MS)

static struct json *list_leases(struct session *session, const char *namespace)
{
    cleanup_free char *collection = resource_path(&agent_lease_resource, namespace, NULL);
    cleanup_free char *path =
        xasprintf("%s?fieldSelector=metadata.name%%3D" CONTROLLER_LEASE, collection);
    cleanup_error struct error cannot_tell = { 0 };

    return session_list(
        session, (struct kube_request){ .path = path, .keeps_managed_fields = true }, &cannot_tell);
}

static bool is_held(const struct session *session, const struct json *lease)
{
    int64_t duration_s = json_int(json_at(lease, "spec", "leaseDurationSeconds"), 0);

    return !text_is_empty(json_text_at(lease, "spec", "holderIdentity")) &&
           (lease_silence_ms(session, lease) - ROUNDING_MS) / SECOND_MS < duration_s;
}

const char *controller_check(struct session *session)
{
    cleanup_json struct json *leases = list_leases(session, NULL);

    session->has_checked_controller = true;
    if (!leases && session->status == KUBE_FORBIDDEN)
        leases = list_leases(session, DEFAULT_NAMESPACE);

    JSON_FOREACH(lease, leases) {
        if (is_held(session, lease))
            return NULL;
    }
    return leases ? "no controller holds the Lease " CONTROLLER_LEASE ", so the status may be out "
                    "of date; see kubectl get pods -n " DEFAULT_NAMESPACE
                  : NULL;
}

void controller_check_and_warn(struct session *session)
{
    const char *problem = session->has_checked_controller ? NULL : controller_check(session);

    if (problem)
        terminal_say(stderr, "warning: %s", problem);
}
