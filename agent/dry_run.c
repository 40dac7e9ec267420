#include "agent/dry_run.h"

#include <event2/event.h>
#include <stdio.h>
#include <stdlib.h>

#include "agent/configurations/property_sources.h"
#include "agent/inquiry/trial.h"
#include "common/base/text.h"
#include "common/model/manifest_file.h"

#define MAX_NOTE_BYTES 4096

struct trials {
    struct event_base *loop;
    const struct agent_settings *settings;
    const struct json *objects;
    struct trial **items;
    size_t count;
    size_t running;
};

static int look_up_in_file(void *context, struct reference reference, const struct json **ret,
                           struct error *err)
{
    const struct trials *trials = context;

    JSON_FOREACH(object, trials->objects) {
        if (text_equal(json_text_at(object, "kind"), reference.resource->kind) &&
            text_equal(json_text_at(object, "metadata", "namespace"), reference.namespace) &&
            text_equal(json_text_at(object, "metadata", "name"), reference.name))
            *ret = object;
    }
    return 0;
}

static void on_ended(void *context)
{
    struct trials *trials = context;

    if (--trials->running == 0)
        event_base_loopbreak(trials->loop);
}

static void start_trial(struct trials *trials, const struct discovery_tools *tools,
                        const struct json *configuration)
{
    struct trial *trial = trial_new(tools, configuration, on_ended, trials);
    cleanup_properties struct properties properties = { 0 };
    cleanup_error struct error err = { 0 };

    if (properties_resolve(trial_configuration(trial), &trials->settings->secret_namespaces,
                           look_up_in_file, trials, &properties, &err) < 0)
        error_set(&err, "%s (a dry run looks for it only in the same file)", err.message);

    trial_start(trial, &properties, err.message);
    *ARRAY_APPEND(trials->items, trials->count) = trial;
    trials->running++;
}

/* Returns whether it succeeded. */
static bool print_trial(struct trial *trial, const char *node)
{
    cleanup_strlist struct strlist lines = { 0 };
    bool has_succeeded = trial_describe(trial, node, &lines);

    for (size_t i = 0; i < lines.count; i++)
        fprintf(has_succeeded ? stdout : stderr, "%s\n", lines.items[i]);
    fflush(stdout);
    return has_succeeded;
}

static int run_trials(struct trials *trials)
{
    struct discovery_settings settings = trials->settings->discovery;
    struct discovery_tools tools;
    int exit_code = EXIT_SUCCESS;

    settings.debug_echo_enabled = true;
    settings.is_dry_run = true;
    discovery_tools_init(&tools, trials->loop, &settings);
    JSON_FOREACH(object, trials->objects) {
        if (manifest_is_configuration(object))
            start_trial(trials, &tools, object);
    }
    event_base_dispatch(trials->loop);

    for (size_t i = 0; i < trials->count; i++) {
        if (!print_trial(trials->items[i], trials->settings->node_name))
            exit_code = EXIT_FAILURE;
        trial_free(trials->items[i]);
    }
    free(trials->items);
    discovery_tools_done(&tools);
    return exit_code;
}

int dry_run(struct event_base *loop, const struct agent_settings *settings, const char *path,
            struct error *err)
{
    cleanup_strlist struct strlist notes = { 0 };
    cleanup_json struct json *objects = manifest_file_read(path, "default", &notes, err);

    for (size_t i = 0; i < notes.count; i++) {
        cleanup_free char *note = text_printable(notes.items[i], MAX_NOTE_BYTES);

        fprintf(stderr, "note: %s: %s\n", path, note);
    }
    return objects ? run_trials(&(struct trials){ loop, settings, objects }) : -1;
}
