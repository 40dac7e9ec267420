#include "cli/asking.h"
#include "cli/commands.h"
#include "cli/target.h"
#include "cli/terminal.h"
#include "common/base/text.h"

static void print_device(const struct json *device)
{
    const char *port = json_text_at(device, "usbPort");

    terminal_say(stdout, "%s (%s%s%s)", text_or(json_text_at(device, "node"), ""),
                 text_or(json_text_at(device, "subsystem"), ""), port ? ", USB port " : "",
                 text_or(port, ""));
    JSON_FOREACH(attribute, json_get(device, "attributes"))
        terminal_say(stdout, "  %-13s %s", attribute->key, text_or(json_text(attribute), ""));
    JSON_FOREACH(link, json_get(device, "links"))
        terminal_say(stdout, "  %-13s %s", "link", text_or(json_text(link), ""));
    terminal_say(stdout, "  %-13s - '%s'", "rule", text_or(json_text_at(device, "rule"), ""));
}

static void print_answer(const struct options *options, const char *node, const struct json *answer)
{
    const struct json *devices = json_get(answer, "devices");

    if (options_want_json(options)) {
        cleanup_json struct json *document = json_new(JSON_OBJECT);

        json_set(document, "devices", devices ? json_copy(devices) : json_new(JSON_ARRAY));
        cleanup_free char *text = terminal_json(document);
        fputs(text, stdout);
    } else {
        JSON_FOREACH(device, devices)
            print_device(device);
    }

    JSON_FOREACH(line, json_get(answer, "lines"))
        terminal_say(stderr, "%s", text_or(json_text(line), ""));
    if (json_count(devices) == 0)
        terminal_say(stderr, "Nothing is plugged into %s. --all also lists virtual devices.", node);
}

int command_devices(struct session *session, const struct strlist *arguments, struct error *err)
{
    const char *node = name_in_word(arguments->items[0]);
    cleanup_strlist struct strlist nodes = { 0 };
    cleanup_json struct json *spec = json_new(JSON_OBJECT);

    if (find_live_agents(session, node, &nodes, err) < 0)
        return -1;

    json_set_boolean(spec, "includeVirtual", session->options->all);
    cleanup_json struct json *answers = ask_nodes(session, session->namespace, &nodes, spec, err);
    const struct json *answer = json_get(answers, node);

    if (!answers)
        return -1;
    if (!json_is_true(json_get(answer, "succeeded")))
        return error_set(
            err, "%s: %s", node,
            text_or(json_text(json_first(json_get(answer, "lines"))), "it has failed"));

    print_answer(session->options, node, answer);
    return 0;
}
