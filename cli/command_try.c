#include "cli/asking.h"
#include "cli/commands.h"
#include "cli/server_check.h"
#include "cli/terminal.h"
#include "common/base/text.h"
#include "common/model/manifest_file.h"
#include "common/model/node.h"

struct attempt {
    struct session *session;
    struct strlist live_nodes;
    const struct cache *nodes;
    bool has_failed;
};

static void attempt_done(struct attempt *attempt)
{
    strlist_done(&attempt->live_nodes);
}

static void select_nodes(const struct attempt *attempt, const struct json *configuration,
                         struct strlist *ret)
{
    cleanup_strmap struct strmap selector = { 0 };

    if (!attempt->session->options->node)
        json_to_strmap(json_at(configuration, "spec", "nodeSelector"), &selector);

    for (size_t i = 0; i < attempt->live_nodes.count; i++) {
        const struct node *node = cache_get(attempt->nodes, attempt->live_nodes.items[i]);

        if (node && strmap_includes(&node->labels, &selector))
            strlist_add(ret, node->object.name);
    }
}

static void print_answer(struct attempt *attempt, const char *node, const struct json *answer)
{
    bool has_succeeded = json_is_true(json_get(answer, "succeeded"));

    attempt->has_failed |= !has_succeeded;
    JSON_FOREACH(line, json_get(answer, "lines")) {
        if (has_succeeded)
            terminal_say(stdout, "%s", text_or(json_text(line), ""));
        else
            terminal_say(stdout, "Discovery fails on %s: %s", node, text_or(json_text(line), ""));
    }
}

static int try_one(struct attempt *attempt, const struct json *configuration, struct error *err)
{
    const char *namespace = json_text_at(configuration, "metadata", "namespace");
    cleanup_strlist struct strlist nodes = { 0 };
    cleanup_json struct json *spec = json_new(JSON_OBJECT);

    select_nodes(attempt, configuration, &nodes);
    attempt->has_failed |=
        !server_check(attempt->session, configuration,
                      nodes.count > 0 ? nodes.items[0] : attempt->live_nodes.items[0]);
    if (nodes.count == 0) {
        terminal_say(stdout, "No agent runs on a Node that matches spec.nodeSelector.");
        attempt->has_failed = true;
        return 0;
    }

    json_set(spec, "configuration", json_copy(configuration));
    cleanup_json struct json *answers = ask_nodes(attempt->session, namespace, &nodes, spec, err);
    if (!answers)
        return -1;

    for (size_t i = 0; i < nodes.count; i++)
        print_answer(attempt, nodes.items[i], json_get(answers, nodes.items[i]));
    return 0;
}

static struct json *read_file(struct session *session, struct error *err)
{
    const char *path = session->options->file;
    cleanup_strlist struct strlist notes = { 0 };

    if (text_is_empty(path)) {
        error_set(err, "usage: kubectl vigla try -f FILE");
        return NULL;
    }

    struct json *objects = manifest_file_read(path, session->namespace, &notes, err);
    for (size_t i = 0; i < notes.count; i++)
        terminal_say(stderr, "note: %s: %s", path, notes.items[i]);
    return objects;
}

int command_try(struct session *session, const struct strlist *arguments, struct error *err)
{
    cleanup_json struct json *objects = read_file(session, err);
    CLEANUP(attempt_done) struct attempt attempt = { session };

    if (!objects) {
        session->is_misused = true;
        return -1;
    }

    struct informer *nodes = session_watch(session, (struct informer_options){ &node_resource });
    if (find_live_agents(session, session->options->node, &attempt.live_nodes, err) < 0 ||
        session_await_list(session, nodes, err) < 0)
        return -1;

    attempt.nodes = informer_cache(nodes);
    JSON_FOREACH(object, objects) {
        if (manifest_is_configuration(object) && try_one(&attempt, object, err) < 0)
            return -1;
    }
    return attempt.has_failed ? error_set(err, "it would not work as it is; see above") : 0;
}
