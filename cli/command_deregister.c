#include "cli/commands.h"

#include "cli/roster.h"
#include "cli/target.h"
#include "cli/terminal.h"
#include "common/base/duration.h"
#include "common/base/text.h"
#include "common/kube/patch.h"
#include "common/model/node.h"
#include <string.h>

static int deregister(struct session *session, const struct registration *registration,
                      struct error *err)
{
    const struct agent_lease *lease = registration->lease;
    cleanup_free char *silence = duration_format(registration->silent_ms);
    cleanup_free char *duration = duration_format(lease->duration_ms);

    if (!registration_is_lost(registration))
        return error_set(err,
                         "the agent on %s is alive: it renewed its Lease %s ago; stop it, and try "
                         "again after %s",
                         lease->node, silence, duration);

    /* Tied to the version, in case the agent has just come back. */
    cleanup_json struct json *options = delete_options_new(&lease->object, true);
    cleanup_free char *path =
        resource_path(&agent_lease_resource, lease->object.namespace, lease->object.name);
    cleanup_json struct json *reply =
        session_call(session, (struct kube_request){ KUBE_DELETE, path, options }, err);

    if (!reply && session->status == KUBE_CONFLICT)
        return error_set(err, "the agent on %s is alive: it has just renewed its Lease",
                         lease->node);
    if (!reply)
        return -1;

    terminal_say(stdout, "node/%s deregistered", lease->node);
    return 0;
}

int command_deregister(struct session *session, const struct strlist *arguments, struct error *err)
{
    const char *word = arguments->items[0];
    const char *node = resource_of_word(word) == &node_resource ? basename(word) : word;
    cleanup_roster struct roster roster = { 0 };
    const struct registration *found = NULL;

    if (roster_read(session, &roster, err) < 0)
        return -1;

    for (size_t i = 0; i < roster.count; i++) {
        const struct agent_lease *lease = roster.items[i].lease;

        if (!text_equal(lease->node, node))
            continue;
        if (found)
            return error_set(err, "%s has a Lease in both %s and %s; choose one with --namespace",
                             node, found->lease->object.namespace, lease->object.namespace);
        found = &roster.items[i];
    }

    if (!found)
        return error_set(err, "no agent is registered for \"%s\"; see kubectl vigla nodes", node);
    return deregister(session, found, err);
}
