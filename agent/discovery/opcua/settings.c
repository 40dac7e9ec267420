#include "agent/discovery/opcua/settings.h"

#include <string.h>

#include "agent/discovery/details.h"
#include "agent/protocols/opcua/url.h"
#include "common/base/text.h"

#define DEFAULT_URL "opc.tcp://localhost:4840/"
#define MAX_KEY_BYTES 60

static bool holds_url(const struct json *value)
{
    JSON_FOREACH(child, value) {
        if (holds_url(child))
            return true;
    }
    return json_text(value) && strcasestr(json_text(value), "://");
}

/* With its list misspelt or misplaced, the default would take the place of every server. */
static int refuse_stray_urls(const struct json *map, const char *const *known, struct error *err)
{
    JSON_FOREACH(member, map) {
        const char *const *match = known;

        while (*match && !text_equal(*match, member->key))
            match++;
        if (*match || (!strcasestr(member->key, "url") && !holds_url(member)))
            continue;

        cleanup_free char *key = text_printable(member->key, MAX_KEY_BYTES);
        return yaml_error(err, member,
                          "the key \"%s\" is unknown here; expected the URLs in "
                          "opcuaDiscoveryMethod.standard.discoveryUrls",
                          key);
    }
    return 0;
}

static int read_urls(const struct json *standard, struct strlist *ret, struct error *err)
{
    const struct json *urls = NULL;

    if (details_text_list(standard, "discoveryUrls", &urls, err) < 0)
        return -1;

    JSON_FOREACH(item, urls) {
        cleanup_opcua_url struct opcua_url url = { 0 };

        if (!opcua_url_parse(item->text, &url) || url.port == 0)
            return yaml_error(
                err, item, "the discovery URL is \"%s\"; expected opc.tcp://HOST:PORT", item->text);
        strlist_add(ret, item->text);
    }
    return 0;
}

int opcua_settings_read(const struct json *details, struct opcua_settings *ret,
                        struct strlist *notes, struct error *err)
{
    static const char *const top_keys[] = { "opcuaDiscoveryMethod", "applicationNames",
                                            "includeClientAndServer", NULL };
    static const char *const method_keys[] = { "standard", NULL };
    static const char *const standard_keys[] = { "discoveryUrls", NULL };
    const struct json *method = NULL;
    const struct json *standard = NULL;

    if (details_map(details, "opcuaDiscoveryMethod", &method, err) < 0 ||
        details_map(method, "standard", &standard, err) < 0)
        return -1;
    if (!json_get(method, "standard"))
        return yaml_error(
            err, method ? method : details,
            "opcuaDiscoveryMethod.standard is missing; expected it, with a list discoveryUrls");

    if (json_is_absent(json_get(standard, "discoveryUrls"))) {
        if (refuse_stray_urls(standard, standard_keys, err) < 0 ||
            refuse_stray_urls(method, method_keys, err) < 0 ||
            refuse_stray_urls(details, top_keys, err) < 0)
            return -1;
        strlist_add(&ret->urls, DEFAULT_URL);
        ret->has_default_url = true;
    } else if (read_urls(standard, &ret->urls, err) < 0) {
        return -1;
    }

    size_t earlier_notes = notes->count;
    details_note_unknown_keys(method, method_keys, notes);
    details_note_unknown_keys(standard, standard_keys, notes);
    details_note_unknown_keys(details, top_keys, notes);
    ret->has_unknown_keys = notes->count > earlier_notes;

    if (filter_read(details, "applicationNames", false, &ret->names, notes, err) < 0)
        return -1;
    return details_boolean(details, "includeClientAndServer", &ret->includes_client_and_server,
                           err);
}

void opcua_settings_done(struct opcua_settings *settings)
{
    strlist_done(&settings->urls);
    filter_done(&settings->names);
}
