#include "agent/dry_run.h"

#include <event2/event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "agent/configurations/property_sources.h"
#include "agent/discovery/discovery.h"
#include "agent/inventory/seen_devices.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/json/yaml.h"
#include "common/model/instance.h"

#define DEFAULT_NAMESPACE "default"
#define MAX_LINE_BYTES 4096

struct trial {
    struct trials *trials;
    struct configuration *configuration;
    struct discovery *discovery;
    struct finding finding;
    bool is_over;
};

struct trials {
    struct event_base *loop;
    const struct agent_settings *settings;
    const struct json *objects;
    struct trial *items;
    size_t count;
    size_t running;
};

/* What devices say must not reach the terminal raw. */
PRINTF_LIKE(2, 3) static void print_line(FILE *out, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    cleanup_free char *text = xvasprintf(format, arguments);
    va_end(arguments);

    cleanup_free char *line = text_printable(text, MAX_LINE_BYTES);
    fprintf(out, "%s\n", line);
}

static void add_objects(const struct json *document, struct json *objects)
{
    const struct json *items =
        json_is(document, JSON_ARRAY) ? document : json_get(document, "items");

    JSON_FOREACH(item, items)
        add_objects(item, objects);
    if (items || !json_is(document, JSON_OBJECT))
        return;

    struct json *metadata =
        json_ensure(json_append(objects, json_copy(document)), "metadata", JSON_OBJECT);
    if (metadata && text_is_empty(json_text_at(metadata, "namespace")))
        json_set_string(metadata, "namespace", DEFAULT_NAMESPACE);
}

static struct json *read_objects(const char *path, struct error *err)
{
    cleanup_buffer struct buffer content = { 0 };

    if (file_read(text_equal(path, "-") ? "/dev/stdin" : path, &content, err) < 0)
        return NULL;

    cleanup_strlist struct strlist notes = { 0 };
    cleanup_json struct json *documents =
        yaml_parse_manifests(buffer_text(&content), content.length, &notes, err);
    if (!documents) {
        error_wrap(err, "%s", path);
        return NULL;
    }

    for (size_t i = 0; i < notes.count; i++)
        print_line(stderr, "note: %s: %s", path, notes.items[i]);

    struct json *objects = json_new(JSON_ARRAY);
    add_objects(documents, objects);
    return objects;
}

/* What the API server would have refused; the model reads such things as absent. */
static int check_shape(const struct json *object, struct error *err)
{
    const struct json *handler = json_at(object, "spec", "discoveryHandler");
    const struct json *details = json_get(handler, "discoveryDetails");

    if (text_is_empty(json_text_at(object, "metadata", "name")))
        return yaml_error(err, object, "the Configuration has no metadata.name");
    if (!json_is_absent(details) && !json_text(details))
        return yaml_error(
            err, details,
            "discoveryDetails is %s; expected a string, as after \"discoveryDetails: |\"",
            json_describe(details));
    return 0;
}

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

static void end_trial(struct trial *trial)
{
    if (!trial->is_over && --trial->trials->running == 0)
        event_base_loopbreak(trial->trials->loop);
    trial->is_over = true;
}

static void on_found(void *context, struct finding *finding)
{
    struct trial *trial = context;

    if (finding->is_partial || trial->is_over)
        return;

    trial->finding = *finding;
    *finding = (struct finding){ 0 };
    end_trial(trial);
}

/* A failure comes as a finding too, in doubt of all. */
static void ignore_status(void *context)
{
}

static void start_trial(struct trial *trial, const struct discovery_tools *tools)
{
    struct trials *trials = trial->trials;
    cleanup_properties struct properties properties = { 0 };
    cleanup_error struct error err = { 0 };
    cleanup_free char *problem = configuration_problem(trial->configuration);
    struct discovery_listener listener = { on_found, ignore_status, NULL, trial };
    struct discovery_request request = {
        .handler_name = trial->configuration->handler_name,
        .details = trial->configuration->discovery_details,
        .properties = &properties,
        .block_cause = problem,
        .block_reason = REASON_DISCOVERY_FAILED,
    };

    if (properties_resolve(trial->configuration, &trials->settings->secret_namespaces,
                           look_up_in_file, trials, &properties, &err) < 0) {
        error_set(&err, "%s (a dry run looks for it only in the same file)", err.message);
        request.block_cause = err.message;
        request.block_reason = REASON_PROPERTY_NOT_FOUND;
    }

    trial->discovery = discovery_new(tools, trial->configuration->object.key, &listener);
    discovery_configure(trial->discovery, &request);
    trials->running++;
}

static void print_instance(const struct seen_device *seen,
                           const struct configuration *configuration)
{
    const struct device *device = &seen->device;
    cleanup_strmap struct strmap properties = { 0 };

    device_all_properties(device, &configuration->broker_properties, &properties);

    print_line(stdout, "  %s (%s)", seen->name, device->shared ? "shared" : "unshared");
    for (size_t i = 0; i < properties.count; i++)
        print_line(stdout, "    %s=%s", properties.entries[i].key, properties.entries[i].value);
    for (size_t i = 0; i < device->node_count; i++)
        print_line(stdout, "    device node %s as %s (%s)", device->nodes[i].host_path,
                   device->nodes[i].container_path, device->nodes[i].permissions);
    for (size_t i = 0; i < device->mount_count; i++)
        print_line(stdout, "    mount %s as %s (%s)", device->mounts[i].host_path,
                   device->mounts[i].container_path, device->mounts[i].read_only ? "ro" : "rw");
}

static void print_absences(const struct finding *finding)
{
    for (size_t i = 0; i < finding->absence_count; i++) {
        const struct absence *absence = &finding->absences[i];

        print_line(stdout, "  %s %s: %s",
                   absence->answer == ANSWER_NOT_SEEN ? "not seen:" : "could not tell of",
                   absence->id, absence->cause);
    }
    if (finding->doubt)
        print_line(stdout, "  could not tell of others: %s", finding->doubt);
}

static void ignore_change(void *context, const char *key)
{
}

/* Returns whether it succeeded. */
static bool print_trial(struct trial *trial)
{
    const struct configuration *configuration = trial->configuration;
    const struct discovery_status *status = discovery_status(trial->discovery);

    if (status->cause) {
        fflush(stdout);
        print_line(stderr, "%s: %s: %s", configuration->object.name, status->reason, status->cause);
        return false;
    }

    /* Named as the agent would name them. */
    struct seen_devices seen_devices = { .node = trial->trials->settings->node_name,
                                         .changed = ignore_change };
    struct finding found = { .devices = trial->finding.devices };
    seen_devices_update(&seen_devices,
                        seen_devices_add_source(&seen_devices, &configuration->object, 0), &found,
                        0);

    size_t count = table_count(&seen_devices.by_key);
    print_line(stdout, "%s: %s finds %zu device%s on %s", configuration->object.name,
               configuration->handler_name, count, count == 1 ? "" : "s", seen_devices.node);
    for (size_t i = 0; i < status->notes.count; i++)
        print_line(stdout, "  note: %s", status->notes.items[i]);
    TABLE_FOREACH(entry, &seen_devices.by_key)
        print_instance(table_value(entry), configuration);
    print_absences(&trial->finding);
    seen_devices_done(&seen_devices);
    return true;
}

static void trials_done(struct trials *trials)
{
    for (size_t i = 0; i < trials->count; i++) {
        finding_done(&trials->items[i].finding);
        configuration_resource.free(&trials->items[i].configuration->object);
    }
    free(trials->items);
}

static int run_trials(struct trials *trials)
{
    struct discovery_settings settings = trials->settings->discovery;
    struct discovery_tools tools;
    int exit_code = EXIT_SUCCESS;

    settings.debug_echo_enabled = true;
    settings.is_dry_run = true;
    discovery_tools_init(&tools, trials->loop, &settings);
    for (size_t i = 0; i < trials->count; i++)
        start_trial(&trials->items[i], &tools);
    event_base_dispatch(trials->loop);

    for (size_t i = 0; i < trials->count; i++) {
        if (!print_trial(&trials->items[i]))
            exit_code = EXIT_FAILURE;
        discovery_free(trials->items[i].discovery);
    }
    discovery_tools_done(&tools);
    return exit_code;
}

int dry_run(struct event_base *loop, const struct agent_settings *settings, const char *path,
            struct error *err)
{
    cleanup_json struct json *objects = read_objects(path, err);
    CLEANUP(trials_done)
    struct trials trials = { .loop = loop, .settings = settings, .objects = objects };

    if (!objects)
        return -1;

    JSON_FOREACH(object, objects) {
        if (!text_equal(json_text_at(object, "kind"), configuration_resource.kind))
            continue;
        if (check_shape(object, err) < 0)
            return error_wrap(err, "%s", path);

        *ARRAY_APPEND(trials.items, trials.count) = (struct trial){
            .trials = &trials,
            .configuration = (struct configuration *)configuration_resource.parse(object),
        };
    }
    if (trials.count == 0)
        return error_set(err, "%s holds nothing of kind Configuration", path);
    return run_trials(&trials);
}
