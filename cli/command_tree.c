#include "cli/commands.h"

#include "cli/controller_check.h"
#include "cli/target.h"
#include "cli/tree.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/model/broker.h"
#include "common/model/instance.h"
#include "common/model/names.h"
#include "common/model/node.h"
#include <stdlib.h>
#include <string.h>

/* One change is several writes, and they are shown together. */
#define REDRAW_DELAY_MS 100
#define CONTROLLER_CHECK_INTERVAL_MS (10 * SECOND_MS)
#define CLEAR_SCREEN "\033[H\033[2J"

struct view {
    const struct options *options;
    struct tree_snapshot snapshot;
    struct informer *instances;
    char *place; /* "namespace x", for messages */
};

static void view_done(struct view *view)
{
    free(view->place);
}

static const struct table *objects_of(const struct informer *informer)
{
    return cache_objects(informer_cache(informer));
}

static int view_init(struct view *view, struct session *session, const char *name,
                     struct error *err)
{
    const struct options *options = session->options;
    const char *namespace = session_scope(session);
    const char *labels = LABEL_CONTROLLER "=" LABEL_CONTROLLER_VALUE "," LABEL_CONFIGURATION;
    cleanup_error struct error forbidden = { 0 };

    struct informer *configurations =
        session_watch(session, (struct informer_options){ &configuration_resource, namespace });
    struct informer *services = session_watch(
        session, (struct informer_options){ &broker_resources[BROKER_SERVICE], namespace, labels });
    struct informer *nodes = session_watch(session, (struct informer_options){ &node_resource });
    view->instances =
        session_watch(session, (struct informer_options){ &instance_resource, namespace });

    view->options = options;
    view->place = session_describe_scope(session);
    view->snapshot = (struct tree_snapshot){
        .configurations = objects_of(configurations),
        .instances = objects_of(view->instances),
        .services = objects_of(services),
        .nodes = objects_of(nodes),
        .name = name,
        .only_unready = options->unready,
        .shows_namespaces = options->all_namespaces,
    };

    if (session_await_list(session, configurations, err) < 0 ||
        session_await_list(session, view->instances, err) < 0)
        return -1;

    /* Whoever may not read these still gets the rest. */
    session_await_list(session, services, &forbidden);
    session_await_list(session, nodes, &forbidden);
    return 0;
}

/* The caller owns the result. It is empty if there is no tree to show as text. */
static char *render(struct view *view, bool *ret_has_match)
{
    CLEANUP(branch_done) struct branch root = { 0 };

    /* What is printed anew for each change must not differ by the time alone. */
    bool is_stream = view->options->watch && !terminal_is_interactive();
    view->snapshot.now_wall_ms =
        is_stream || options_want_json(view->options) ? 0 : clock_wall_ms();
    *ret_has_match = tree_build(&view->snapshot, &root);

    if (options_want_json(view->options))
        return branches_to_json(&root);
    if (terminal_is_interactive() && !view->options->all && !view->snapshot.name)
        tree_fold(&root);
    return branches_to_text(&root, terminal_wants_colour());
}

static void explain_empty_tree(const struct view *view, bool has_match)
{
    size_t troubled = tree_count_troubled(&view->snapshot);

    if (has_match && troubled > 0)
        terminal_say(stderr,
                     "Everything is Ready. Instances with a node that is in grace or does not pass "
                     "its probes: %zu.",
                     troubled);
    else if (has_match)
        terminal_say(stderr, "Everything is Ready.");
    else
        terminal_say(stderr, "No Configurations found in %s.", view->place);
}

/* On a terminal it is redrawn each second, so that grace periods count down. */
static int follow(struct session *session, struct view *view, struct error *err)
{
    bool redraws = terminal_is_interactive() && !options_want_json(view->options);
    cleanup_free char *shown = NULL;
    cleanup_free char *shown_problem = NULL;
    const char *no_controller = NULL;
    int64_t check_at_ms = 0;

    for (;;) {
        if (clock_steady_ms() >= check_at_ms && !informer_problem(view->instances)) {
            no_controller = controller_check(session);
            check_at_ms = clock_steady_ms() + CONTROLLER_CHECK_INTERVAL_MS;
        }

        bool has_match = false;
        cleanup_free char *text = render(view, &has_match);
        cleanup_free char *problem =
            informer_has_failed(view->instances)
                ? xasprintf("this may be out of date: %s", informer_problem(view->instances))
                : xstrdup_or_null(no_controller);

        if (!text_equal(text, shown) || (redraws && !text_equal(problem, shown_problem))) {
            printf("%s%s", redraws ? CLEAR_SCREEN : shown ? "\n" : "", text);
            if (terminal_flush(err) < 0)
                return -1;
            if (text[0] == '\0')
                explain_empty_tree(view, has_match);
            if (redraws)
                free(STEAL(shown_problem));
            text_replace(&shown, text);
        }
        if (log_is_news(&shown_problem, problem) && problem)
            terminal_say(stderr, "warning: %s", problem);

        if (session_await_news(session, redraws ? SECOND_MS : CONTROLLER_CHECK_INTERVAL_MS))
            session_pause(session, REDRAW_DELAY_MS);
    }
}

int command_tree(struct session *session, const struct strlist *arguments, struct error *err)
{
    const char *name = arguments->count > 0 ? arguments->items[0] : NULL;
    CLEANUP(view_done) struct view view = { 0 };
    bool has_match = false;

    /* "instance/NAME", as kubectl prints it, means the same. */
    if (name && resource_of_word(name) && resource_of_word(name) != &node_resource)
        name = name_in_word(name);

    if (view_init(&view, session, name, err) < 0)
        return -1;

    cleanup_free char *text = render(&view, &has_match);
    if (name && !has_match)
        return error_set(err, "no Configuration, Instance or device \"%s\" in %s", name,
                         view.place);
    if (view.options->watch)
        return follow(session, &view, err);

    fputs(text, stdout);
    if (text[0] == '\0')
        explain_empty_tree(&view, has_match);
    return 0;
}
