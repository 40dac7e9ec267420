#include "agent/discovery/onvif/credentials.h"

#include <string.h>

#include "common/base/digest.h"
#include "common/base/text.h"
#include "common/json/reader.h"

#define USERNAME_PREFIX "username_"
#define DEFAULT_ID "default"

/* Returns false if the entry is unusable. */
typedef bool entry_reader(const struct properties *properties, const struct json *entry,
                          struct logins *logins);

static bool add_login(struct logins *logins, const char *id, const char *username,
                      const char *password)
{
    cleanup_free char *key = text_lower_cased(id);

    if (text_is_empty(username))
        return false;

    strmap_set(&logins->usernames, key, username);
    strmap_set(&logins->passwords, key, text_or(password, ""));
    return true;
}

static bool read_plain_entry(const struct properties *properties, const struct json *entry,
                             struct logins *logins)
{
    const char *password = json_text_at(entry, "password");
    cleanup_free char *decoded = NULL;
    cleanup_error struct error not_base64 = { 0 };

    if (password && json_is_true(json_get(entry, "base64encoded")))
        password = decoded = base64_decode(password, &not_base64);
    return !not_base64.message &&
           add_login(logins, entry->key, json_text_at(entry, "username"), password);
}

static bool read_referring_entry(const struct properties *properties, const struct json *entry,
                                 struct logins *logins)
{
    return add_login(logins, entry->key,
                     properties_text(properties, json_text_at(entry, "username_ref")),
                     properties_text(properties, json_text_at(entry, "password_ref")));
}

static struct json *property_as_json(const struct properties *properties, const char *name,
                                     enum json_type type)
{
    cleanup_error struct error not_json = { 0 };
    cleanup_json struct json *value = json_parse(
        text_without_byte_order_mark(text_or(properties_text(properties, name), "")), &not_json);

    return json_is(value, type) ? STEAL(value) : NULL;
}

static void read_lists(const struct properties *properties, const char *list_name,
                       entry_reader *read_entry, struct logins *logins, struct strlist *notes)
{
    cleanup_json struct json *names = property_as_json(properties, list_name, JSON_ARRAY);

    if (!names && properties_text(properties, list_name))
        strlist_addf(notes, "the discovery property %s is not a JSON list of names", list_name);

    JSON_FOREACH(name, names) {
        cleanup_json struct json *entries =
            property_as_json(properties, json_text(name), JSON_OBJECT);
        bool is_usable = entries != NULL;

        JSON_FOREACH(entry, entries)
            is_usable &= read_entry(properties, entry, logins);
        if (!is_usable)
            strlist_addf(
                notes, "a property that %s names is missing, or holds a login that cannot be used",
                list_name);
    }
}

/* Later forms win. */
void logins_read(const struct properties *properties, struct logins *ret, struct strlist *notes)
{
    read_lists(properties, "device_credential_list", read_plain_entry, ret, notes);
    read_lists(properties, "device_credential_ref_list", read_referring_entry, ret, notes);

    for (size_t i = 0; i < properties->count; i++) {
        const char *name = properties->items[i].name;
        if (!text_starts_with(name, USERNAME_PREFIX))
            continue;

        cleanup_free char *id = xstrdup(name + strlen(USERNAME_PREFIX));
        cleanup_free char *password_name = xasprintf("password_%s", id);
        for (char *at = strchr(id, '_'); at; at = strchr(at, '_'))
            *at = '-';
        add_login(ret, id, properties_text(properties, name),
                  properties_text(properties, password_name));
    }
}

void logins_done(struct logins *logins)
{
    strmap_done(&logins->usernames);
    strmap_done(&logins->passwords);
}

struct login logins_find(const struct logins *logins, const char *uuid)
{
    const char *id = strmap_get(&logins->usernames, uuid) ? uuid : DEFAULT_ID;

    return (struct login){ strmap_get(&logins->usernames, id), strmap_get(&logins->passwords, id) };
}
