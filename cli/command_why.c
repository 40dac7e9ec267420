#include <string.h>

#include "cli/commands.h"
#include "cli/device_names.h"
#include "cli/explanation.h"
#include "cli/target.h"
#include "cli/terminal.h"
#include "common/base/text.h"
#include "common/kube/dns_name.h"
#include "common/model/broker.h"

static void explain_configurations(struct site site, const char *name, struct strlist *lines)
{
    TABLE_FOREACH(entry, site.configurations) {
        const struct configuration *configuration = table_value(entry);

        if (text_equal(configuration->object.name, name))
            explain_configuration(configuration, lines);
    }
}

static void explain_devices(struct site site, const char *name, struct strlist *lines)
{
    cleanup_strlist struct strlist told = { 0 }; /* Configurations' keys */

    TABLE_FOREACH(entry, site.instances) {
        const struct instance *instance = table_value(entry);

        if (instance_is_called(instance, name)) {
            explain_instance(instance, lines);
            strlist_add(&told, instance->configuration_key);
        }
    }

    TABLE_FOREACH(entry, site.configurations) {
        const struct configuration *configuration = table_value(entry);
        const struct configuration_status *status = &configuration->status;

        for (size_t i = 0; i < status->missing_count; i++) {
            if (device_is_called(status->missing[i].id, name) &&
                !strlist_contains(&told, configuration->object.key))
                explain_missing_device(configuration, &status->missing[i], lines);
        }
    }
}

/* Adds nothing if there is no such Pod. */
static int explain_named_pod(struct session *session, struct site site, const char *name,
                             struct strlist *lines, struct error *err)
{
    if (!is_dns_subdomain(name))
        return 0;

    cleanup_free char *path =
        resource_path(&broker_resources[BROKER_POD], session->namespace, name);
    cleanup_json struct json *pod =
        session_call(session, (struct kube_request){ KUBE_GET, path }, err);
    const struct json *owner = controller_reference(pod);

    if (!pod)
        return session->status == KUBE_NOT_FOUND ? 0 : -1;

    /* A broker's Instance knows more than the Pod does. */
    if (text_equal(json_text_at(owner, "kind"), instance_resource.kind))
        explain_devices(site, text_or(json_text_at(owner, "name"), ""), lines);
    if (lines->count > 0)
        return 0;

    /* Whoever may not read other namespaces still gets what is in this one. */
    struct site everywhere = { 0 };
    cleanup_error struct error forbidden = { 0 };
    explain_pod(pod, site_read(session, NULL, &everywhere, &forbidden) == 0 ? everywhere : site,
                lines);
    return 0;
}

static const char *pod_in_word(const char *word)
{
    bool is_pod = text_starts_with(word, "pod/") || text_starts_with(word, "pods/") ||
                  text_starts_with(word, "po/");

    return is_pod ? strchr(word, '/') + 1 : NULL;
}

int command_why(struct session *session, const struct strlist *arguments, struct error *err)
{
    const char *word = arguments->items[0];
    const struct resource *resource = resource_of_word(word);
    const char *name = text_or(pod_in_word(word), name_in_word(word));
    bool is_bare = text_equal(name, word);
    cleanup_strlist struct strlist lines = { 0 };
    struct site site = { 0 };

    if (site_read(session, session_scope(session), &site, err) < 0)
        return -1;

    if (is_bare || resource == &configuration_resource)
        explain_configurations(site, name, &lines);
    if (is_bare || resource == &instance_resource)
        explain_devices(site, name, &lines);
    if (lines.count == 0 && !resource && explain_named_pod(session, site, name, &lines, err) < 0)
        return -1;

    if (lines.count == 0) {
        cleanup_free char *place = session_describe_scope(session);

        return error_set(err, "no Configuration, Instance, device or Pod \"%s\" in %s", word,
                         place);
    }
    for (size_t i = 0; i < lines.count; i++)
        terminal_say(stdout, "%s", lines.items[i]);
    return 0;
}
