#include "cli/controller_check.h"

#include "cli/roster.h"
#include "cli/terminal.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/model/names.h"

/* Both times are whole seconds. */
#define ROUNDING_MS (2 * SECOND_MS)

static bool is_held(const struct session *session, const struct json *lease)
{
    int64_t duration_s = json_int(json_at(lease, "spec", "leaseDurationSeconds"), 0);

    return !text_is_empty(json_text_at(lease, "spec", "holderIdentity")) &&
           (lease_silence_ms(session, lease) - ROUNDING_MS) / SECOND_MS < duration_s;
}

int controller_holds_lease(struct session *session, const char *namespace, bool *ret,
                           struct error *err)
{
    cleanup_free char *collection = resource_path(&agent_lease_resource, namespace, NULL);
    cleanup_free char *path =
        xasprintf("%s?fieldSelector=metadata.name%%3D" CONTROLLER_LEASE, collection);
    cleanup_json struct json *leases = session_list(
        session, (struct kube_request){ .path = path, .keeps_managed_fields = true }, err);

    *ret = false;
    JSON_FOREACH(lease, leases)
        *ret |= is_held(session, lease);
    return leases ? 0 : -1;
}

const char *controller_check(struct session *session)
{
    cleanup_error struct error cannot_tell = { 0 };
    bool holds_lease = false;
    int result = controller_holds_lease(session, NULL, &holds_lease, &cannot_tell);

    session->has_checked_controller = true;
    if (result < 0 && session->status == KUBE_FORBIDDEN)
        result = controller_holds_lease(session, DEFAULT_NAMESPACE, &holds_lease, &cannot_tell);

    if (result < 0 || holds_lease)
        return NULL;
    return "no controller holds the Lease " CONTROLLER_LEASE ", so the status may be out of date; "
           "see kubectl get pods -A -l app.kubernetes.io/name=vigla-controller";
}

void controller_check_and_warn(struct session *session)
{
    const char *problem = session->has_checked_controller ? NULL : controller_check(session);

    if (problem)
        terminal_say(stderr, "warning: %s", problem);
}
