#include "agent/discovery/filter.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "agent/discovery/details.h"
#include "common/base/text.h"

#define MAX_SHOWN_BYTES 100

static const char *const expected_items[] = {
    [FILTER_IP_ADDRESS] = "an address or a range, such as 192.0.2.7, 192.0.2.0/24 or 192.0.2.7-9",
    [FILTER_MAC_ADDRESS] = "a whole MAC address, such as 00:00:5e:00:53:01",
    [FILTER_UUID] = "one whole uuid, such as 3fa1fe68-b915-4053-a3e1-ac15a21f5f91",
    [FILTER_SCOPE] = "one whole scope, such as onvif://www.onvif.org/location/hall",
};

/* The caller owns the result. NULL if it is not of that kind. */
static char *spelling_of(enum filter_kind kind, const char *text)
{
    bool is_uuid = false;

    switch (kind) {
    case FILTER_MAC_ADDRESS:
        return spelling_of_mac(text);
    case FILTER_UUID:
        return spelling_of_uuid(text, &is_uuid);
    case FILTER_SCOPE:
        return spelling_of_scope(text);
    default:
        return xstrdup(text);
    }
}

/* A pattern, several values in one item, or nothing. */
static bool can_match_nothing(enum filter_kind kind, const char *text)
{
    const char *scheme_end = strstr(text, "://");

    if (kind == FILTER_UUID)
        return text[0] == '\0' || strpbrk(text, "*, ");
    if (kind == FILTER_SCOPE)
        return text[0] == '\0' || strchr(text, '*') ||
               (scheme_end && strchr(text, ' ') && strstr(scheme_end + 1, "onvif://"));
    return false;
}

static bool add_item(struct filter *filter, const char *text)
{
    cleanup_free char *trimmed = text_trimmed(text);

    if (filter->kind == FILTER_IP_ADDRESS)
        return ip_range_parse(trimmed, ARRAY_APPEND(filter->ranges, filter->range_count));

    cleanup_free char *item = spelling_of(filter->kind, text);
    if (!item || can_match_nothing(filter->kind, trimmed))
        return false;

    strlist_add(&filter->items, item);
    return true;
}

/* Probably a mistake, but some cameras do give such values, so it cannot be refused. */
static bool is_odd(enum filter_kind kind, const char *text)
{
    bool is_uuid = true;

    if (kind == FILTER_UUID)
        free(spelling_of_uuid(text, &is_uuid));
    return !is_uuid || (kind == FILTER_SCOPE && !strpbrk(text, ":/"));
}

static int read_items(const struct json *items, const char *key, struct filter *filter,
                      struct strlist *notes, struct error *err)
{
    bool has_noted = false;

    JSON_FOREACH(item, items) {
        cleanup_free char *shown = text_printable(json_text(item), MAX_SHOWN_BYTES);

        if (!add_item(filter, json_text(item)))
            return yaml_error(err, item, "an item of %s is \"%s\"; expected %s", key, shown,
                              expected_items[filter->kind]);
        if (has_noted || !is_odd(filter->kind, json_text(item)))
            continue;

        strlist_addf(notes,
                     "discoveryDetails: line %" PRIu32 ", column %" PRIu32 ": \"%s\" in %s matches "
                     "only a device that gives exactly that; expected %s",
                     item->line, item->column, shown, key, expected_items[filter->kind]);
        has_noted = true;
    }
    return 0;
}

static bool looks_like_exclude_action(const struct json *member)
{
    cleanup_free char *key = text_lower_cased(member->key);
    cleanup_free char *value = text_lower_cased(text_or(json_text(member), ""));

    return text_starts_with(key, "excl") || text_starts_with(value, "excl") ||
           (text_starts_with(key, "ac") && text_starts_with(value, "ex"));
}

/* Akri ignores unknown keys, and so do we, unless that reverses the filter or empties it. */
static int refuse_harmful_typo(const struct json *map, const struct filter *filter,
                               struct error *err)
{
    bool has_action = !json_is_absent(json_get(map, "action"));
    bool admits_nothing = filter->includes && !filter_has_items(filter);

    JSON_FOREACH(member, map) {
        if (text_equal(member->key, "items") || text_equal(member->key, "action"))
            continue;
        if (!admits_nothing && (has_action || !looks_like_exclude_action(member)))
            continue;

        cleanup_free char *shown = text_printable(member->key, MAX_SHOWN_BYTES);
        return yaml_error(err, member,
                          "the key \"%s\" is unknown, and without it %s admits %s; expected items "
                          "or action",
                          shown, map->key, admits_nothing ? "nothing" : "only its items");
    }
    return 0;
}

int filter_read(const struct json *details, const char *key, enum filter_kind kind,
                struct filter *ret, struct strlist *notes, struct error *err)
{
    const struct json *map = NULL;
    const struct json *items = NULL;
    const char *action = "Include";

    if (details_map(details, key, &map, err) < 0)
        return -1;
    if (!map)
        return 0;
    if (details_text_list(map, "items", &items, err) < 0 ||
        details_text(map, "action", &action, err) < 0)
        return -1;
    if (!text_equal(action, "Include") && !text_equal(action, "Exclude"))
        return yaml_error(err, json_get(map, "action"),
                          "action is \"%s\"; expected Include or Exclude", action);

    ret->kind = kind;
    ret->includes = text_equal(action, "Include");
    if (read_items(items, key, ret, notes, err) < 0 || refuse_harmful_typo(map, ret, err) < 0)
        return -1;

    details_note_unknown_keys(map, (const char *const[]){ "items", "action", NULL }, notes);
    return 0;
}

void filter_done(struct filter *filter)
{
    strlist_done(&filter->items);
    free(filter->ranges);
}

struct filter filter_of_pattern(const char *pattern)
{
    struct filter filter = { FILTER_PATTERN, .includes = true };

    strlist_add(&filter.items, pattern);
    return filter;
}

bool filter_has_items(const struct filter *filter)
{
    return filter->items.count + filter->range_count > 0;
}

/* A name such as "Printer [a1b2]" would not match itself as a pattern. */
static bool matches_pattern(const struct strlist *patterns, const char *value)
{
    for (size_t i = 0; i < patterns->count; i++) {
        if (strcasecmp(patterns->items[i], value) == 0 ||
            fnmatch(patterns->items[i], value, FNM_CASEFOLD) == 0)
            return true;
    }
    return false;
}

static bool matches(const struct filter *filter, const char *value, bool takes_ranges)
{
    struct in6_addr address;

    if (!value || !filter_has_items(filter))
        return false;

    if (filter->kind == FILTER_PATTERN)
        return matches_pattern(&filter->items, value);
    if (filter->kind != FILTER_IP_ADDRESS) {
        cleanup_free char *spelling = spelling_of(filter->kind, value);

        return spelling && strlist_contains(&filter->items, spelling);
    }

    if (!ip_parse(value, &address))
        return false;
    for (size_t i = 0; i < filter->range_count; i++) {
        const struct ip_range *range = &filter->ranges[i];

        if (ip_range_contains(range, &address) &&
            (takes_ranges || IN6_ARE_ADDR_EQUAL(&range->first, &range->last)))
            return true;
    }
    return false;
}

bool filter_lists(const struct filter *filter, const char *value)
{
    return matches(filter, value, true);
}

bool filter_names(const struct filter *filter, const char *value)
{
    return matches(filter, value, false);
}

bool filter_admits(const struct filter *filter, const char *value)
{
    if (!value)
        return !filter->includes && !filter_has_items(filter);
    return filter_lists(filter, value) == filter->includes;
}

bool filter_admits_any(const struct filter *filter, const struct strlist *values)
{
    for (size_t i = 0; i < values->count; i++) {
        if (filter_lists(filter, values->items[i]))
            return filter->includes;
    }
    return !filter->includes;
}
