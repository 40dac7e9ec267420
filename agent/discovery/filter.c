#include "agent/discovery/filter.h"

#include <strings.h>

#include "agent/discovery/details.h"
#include "common/base/text.h"

int filter_read(const struct json *details, const char *key, bool ignores_case, struct filter *ret,
                struct strlist *notes, struct error *err)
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

    details_note_unknown_keys(map, (const char *const[]){ "items", "action", NULL }, notes);
    json_to_strlist(items, &ret->items);
    ret->includes = text_equal(action, "Include");
    ret->ignores_case = ignores_case;
    return 0;
}

void filter_done(struct filter *filter)
{
    strlist_done(&filter->items);
}

static bool is_listed(const struct filter *filter, const char *value)
{
    for (size_t i = 0; filter->ignores_case && i < filter->items.count; i++) {
        if (strcasecmp(filter->items.items[i], value) == 0)
            return true;
    }
    return strlist_contains(&filter->items, value);
}

bool filter_admits(const struct filter *filter, const char *value)
{
    if (!value)
        return !filter->includes && filter->items.count == 0;
    return is_listed(filter, value) == filter->includes;
}

bool filter_admits_any(const struct filter *filter, const struct strlist *values)
{
    for (size_t i = 0; i < values->count; i++) {
        if (is_listed(filter, values->items[i]))
            return filter->includes;
    }
    return !filter->includes;
}
