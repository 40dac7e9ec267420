#include "cli/commands.h"
#include "cli/target.h"
#include "cli/terminal.h"

static int set_states(struct session *session, const struct strlist *arguments,
                      enum maintenance_state state, struct error *err)
{
    cleanup_free struct target *targets = xcalloc(arguments->count, sizeof(struct target));

    /* A slip in the last one changes none. */
    for (size_t i = 0; i < arguments->count; i++) {
        if (target_parse(session, arguments->items[i], &targets[i], err) < 0)
            return -1;
    }

    for (size_t i = 0; i < arguments->count; i++) {
        cleanup_json struct json *object = target_set_state(session, &targets[i], state, err);
        bool opens = state == MAINTENANCE_AVAILABLE;

        if (!object)
            return -1;

        terminal_say(stdout, "%s/%s %s", targets[i].kind, targets[i].name,
                     opens ? "uncordoned" : "cordoned");
        if (opens && json_is_true(json_at(object, "spec", "unschedulable")))
            terminal_say(stderr,
                         "warning: it gets no broker until you also run kubectl uncordon %s",
                         targets[i].name);
    }
    return 0;
}

int command_cordon(struct session *session, const struct strlist *arguments, struct error *err)
{
    return set_states(session, arguments, MAINTENANCE_CORDONED, err);
}

int command_uncordon(struct session *session, const struct strlist *arguments, struct error *err)
{
    return set_states(session, arguments, MAINTENANCE_AVAILABLE, err);
}
