#include <string.h>

#include "cli/claims.h"
#include "cli/commands.h"
#include "cli/device_names.h"
#include "cli/explanation.h"
#include "cli/target.h"
#include "cli/terminal.h"
#include "common/base/text.h"
#include "common/kube/dns_name.h"
#include "common/model/broker.h"
#include "common/model/user_pod.h"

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

/* Whoever may not read other namespaces still gets what is in this one. */
static struct site widest_site(struct session *session, struct site site)
{
    struct site everywhere = { 0 };
    cleanup_error struct error forbidden = { 0 };

    return site_read(session, NULL, &everywhere, &forbidden) == 0 ? everywhere : site;
}

/* Adds nothing if there is no such claim. */
static int explain_named_claim(struct session *session, struct site site, const char *name,
                               struct strlist *lines, struct error *err)
{
    if (!is_dns_subdomain(name))
        return 0;

    cleanup_json struct json *claim = claim_read(session, session->namespace, name, err);

    if (!claim)
        return session->status == KUBE_NOT_FOUND ? 0 : -1;
    claim_explain(session, claim, widest_site(session, site), lines);
    return 0;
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

    cleanup_strlist struct strlist claims = { 0 };

    explain_pod(pod, widest_site(session, site), lines);
    pod_list_claims(pod, &claims);
    for (size_t i = 0; i < claims.count; i++) {
        if (explain_named_claim(session, site, claims.items[i], lines, err) < 0)
            return -1;
    }
    return 0;
}

static const char *claim_in_word(const char *word)
{
    bool is_claim = text_starts_with(word, "claim/") || text_starts_with(word, "resourceclaim/") ||
                    text_starts_with(word, "resourceclaims/") ||
                    text_starts_with(word, "resourceclaim.resource.k8s.io/");

    return is_claim ? strchr(word, '/') + 1 : NULL;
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
    const char *name = text_or(pod_in_word(word), text_or(claim_in_word(word), name_in_word(word)));
    bool is_bare = text_equal(name, word);
    cleanup_strlist struct strlist lines = { 0 };
    struct site site = { 0 };

    if (site_read(session, session_scope(session), &site, err) < 0)
        return -1;

    if (is_bare || resource == &configuration_resource)
        explain_configurations(site, name, &lines);
    if (is_bare || resource == &instance_resource)
        explain_devices(site, name, &lines);
    if (lines.count == 0 && (is_bare || pod_in_word(word)) &&
        explain_named_pod(session, site, name, &lines, err) < 0)
        return -1;

    /* A bare name may be anything, so a lack of rights to read claims is no error. */
    if (lines.count == 0 && (is_bare || claim_in_word(word)) &&
        explain_named_claim(session, site, name, &lines, err) < 0 && !is_bare)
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
