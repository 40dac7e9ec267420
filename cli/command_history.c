#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "cli/commands.h"
#include "cli/device_names.h"
#include "cli/site.h"
#include "cli/target.h"
#include "cli/terminal.h"
#include "common/base/clock.h"
#include "common/base/duration.h"
#include "common/base/text.h"
#include "common/model/history.h"
#include "common/model/message.h"

/* Borrows from the list of Histories. */
struct entry {
    const char *namespace;
    const char *configuration;
    const struct json *outage;
    int64_t start_ms;
    int64_t end_ms; /* 0 while it lasts */
};

struct listing {
    const char *name; /* may be NULL */
    int64_t now_ms;
    int64_t from_ms;
    bool knows_name;
    struct entry *entries;
    size_t count;
};

static void listing_done(struct listing *listing)
{
    free(listing->entries);
}

static void add_entries(struct listing *listing, const struct json *history)
{
    JSON_FOREACH(outage, json_get(history, "outages")) {
        struct entry entry = {
            .namespace = text_or(json_text_at(history, "metadata", "namespace"), ""),
            .configuration = text_or(json_text_at(history, "metadata", "name"), ""),
            .outage = outage,
            .start_ms = timestamp_parse(json_text_at(outage, "start")),
            .end_ms = timestamp_parse(json_text_at(outage, "end")),
        };
        bool is_named = !listing->name || text_equal(entry.configuration, listing->name) ||
                        text_equal(json_text_at(outage, "instance"), listing->name) ||
                        device_is_called(json_text_at(outage, "device"), listing->name);

        listing->knows_name |= is_named;
        if (is_named && (entry.end_ms == 0 || entry.end_ms >= listing->from_ms))
            *ARRAY_APPEND(listing->entries, listing->count) = entry;
    }
}

static int compare_starts(const void *a, const void *b)
{
    const struct entry *left = a;
    const struct entry *right = b;

    return (left->start_ms > right->start_ms) - (left->start_ms < right->start_ms);
}

static int64_t length_ms(const struct listing *listing, const struct entry *entry)
{
    int64_t end_ms = entry->end_ms > 0 ? entry->end_ms : listing->now_ms;

    return MAX(end_ms - entry->start_ms, 0) / SECOND_MS * SECOND_MS;
}

static void print_json(const struct listing *listing)
{
    cleanup_json struct json *document = json_new(JSON_OBJECT);
    struct json *outages = json_ensure(document, "outages", JSON_ARRAY);

    for (size_t i = 0; i < listing->count; i++) {
        const struct entry *entry = &listing->entries[i];
        struct json *outage = json_append(outages, json_copy(entry->outage));

        json_set_string(outage, "namespace", entry->namespace);
        json_set_string(outage, "configuration", entry->configuration);
        json_set_int(outage, "seconds", length_ms(listing, entry) / SECOND_MS);
    }

    cleanup_free char *text = terminal_json(document);
    fputs(text, stdout);
}

static void print_table(const struct listing *listing, bool shows_namespaces)
{
    cleanup_grid struct grid grid = { 0 };

    grid_add_headings(&grid, "START LENGTH CONFIGURATION DEVICE REASON CAUSE");
    for (size_t i = 0; i < listing->count; i++) {
        const struct entry *entry = &listing->entries[i];
        const char *instance = text_or(json_text_at(entry->outage, "instance"), "<all>");
        cleanup_free char *start = timestamp_format(entry->start_ms);
        cleanup_free char *length = duration_format(length_ms(listing, entry));
        cleanup_free char *device =
            message_device_id(text_or(json_text_at(entry->outage, "device"), instance));

        grid_add(&grid, COLOUR_NONE, "%s", start);
        grid_add(&grid, entry->end_ms > 0 ? COLOUR_NONE : COLOUR_RED, "%s%s", length,
                 entry->end_ms > 0 ? "" : " so far");
        grid_add(&grid, COLOUR_NONE, "%s%s%s", shows_namespaces ? entry->namespace : "",
                 shows_namespaces ? "/" : "", entry->configuration);
        grid_add(&grid, COLOUR_NONE, "%s", device);
        grid_add(&grid, COLOUR_NONE, "%s", text_or(json_text_at(entry->outage, "reason"), ""));
        grid_add(&grid, COLOUR_NONE, "%s", text_or(json_text_at(entry->outage, "message"), ""));
    }
    grid_print(&grid);
}

/* A slip in the name must not read as "no outages". */
static int require_name(struct session *session, const char *name, struct error *err)
{
    cleanup_free char *place = session_describe_scope(session);
    struct site site = { 0 };

    if (site_read(session, session_scope(session), &site, err) < 0)
        return -1;

    TABLE_FOREACH(entry, site.configurations) {
        const struct configuration *configuration = table_value(entry);

        if (text_equal(configuration->object.name, name) ||
            configuration_misses_device(configuration, name))
            return 0;
    }
    TABLE_FOREACH(entry, site.instances) {
        if (instance_is_called(table_value(entry), name))
            return 0;
    }
    return error_set(err, "no Configuration, Instance or device \"%s\" in %s", name, place);
}

int command_history(struct session *session, const struct strlist *arguments, struct error *err)
{
    const struct options *options = session->options;
    cleanup_free char *path = resource_path(&history_resource, session_scope(session), NULL);
    cleanup_json struct json *histories =
        session_list(session, (struct kube_request){ .path = path }, err);

    if (!histories)
        return session_blame_missing_crd(session, &history_resource, err);

    CLEANUP(listing_done)
    struct listing listing = {
        .name = arguments->count > 0 ? name_in_word(arguments->items[0]) : NULL,
        .now_ms = session_now_ms(session),
        .from_ms = options->since_ms > 0 ? session_now_ms(session) - options->since_ms : 0,
    };
    JSON_FOREACH(history, histories)
        add_entries(&listing, history);
    ARRAY_SORT(listing.entries, listing.count, compare_starts);

    if (listing.name && !listing.knows_name && require_name(session, listing.name, err) < 0)
        return -1;

    if (options_want_json(options))
        print_json(&listing);
    else if (listing.count > 0)
        print_table(&listing, options->all_namespaces);
    else
        terminal_say(stderr, "No outages are recorded%s.",
                     options->since_ms > 0 ? " in that time" : "");
    return 0;
}
