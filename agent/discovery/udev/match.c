#include "agent/discovery/udev/match.h"

#include <fnmatch.h>
#include <string.h>

#include "common/base/text.h"

#define DEV_DIRECTORY "/dev/"

struct test {
    const struct udev_term *term;
    bool as_glob;
};

/* In doubt a device is left out, whether the term selects or excludes. */
static bool value_matches(struct test test, const char *value)
{
    if (test.as_glob)
        return pattern_matches_as_glob(test.term->pattern, value, test.term->negated);
    return pattern_matches(test.term->pattern, value, test.term->negated);
}

static bool attribute_matches(struct test test, struct udev_device *device)
{
    const char *value = udev_device_get_sysattr_value(device, test.term->key);

    if (!value)
        return false;

    /* Drivers pad names and serial numbers with spaces. */
    cleanup_free char *trimmed = text_trimmed(value);
    return value_matches(test, value) || value_matches(test, trimmed);
}

static bool property_matches(struct test test, struct udev_device *device)
{
    struct udev_list_entry *entry = NULL;
    bool is_set = false;

    udev_list_entry_foreach(entry, udev_device_get_properties_list_entry(device)) {
        if (fnmatch(test.term->key, udev_list_entry_get_name(entry), 0) != 0)
            continue;
        if (value_matches(test, udev_list_entry_get_value(entry)))
            return true;
        is_set = true;
    }
    return !is_set && value_matches(test, NULL);
}

static bool tag_matches(struct test test, struct udev_device *device)
{
    struct udev_list_entry *entry = NULL;

    udev_list_entry_foreach(entry, udev_device_get_tags_list_entry(device)) {
        if (value_matches(test, udev_list_entry_get_name(entry)))
            return true;
    }
    return false;
}

/* Of several the first in the alphabet, so that the choice is stable. */
static const char *matching_link(struct test test, struct udev_device *device)
{
    struct udev_list_entry *entry = NULL;
    const char *chosen = NULL;

    udev_list_entry_foreach(entry, udev_device_get_devlinks_list_entry(device)) {
        const char *link = udev_list_entry_get_name(entry);
        const char *relative =
            text_starts_with(link, DEV_DIRECTORY) ? link + strlen(DEV_DIRECTORY) : link;

        if ((value_matches(test, relative) || value_matches(test, link)) &&
            (!chosen || strcmp(link, chosen) < 0))
            chosen = link;
    }
    return chosen;
}

static bool field_matches(struct test test, struct udev_device *device)
{
    switch (test.term->field) {
    case FIELD_SUBSYSTEM:
        return value_matches(test, udev_device_get_subsystem(device));
    case FIELD_KERNEL:
        return value_matches(test, udev_device_get_sysname(device));
    case FIELD_DRIVER:
        return value_matches(test, udev_device_get_driver(device));
    case FIELD_DEVPATH:
        return value_matches(test, udev_device_get_devpath(device));
    case FIELD_ATTR:
        return attribute_matches(test, device);
    case FIELD_ENV:
        return property_matches(test, device);
    case FIELD_TAG:
        return tag_matches(test, device);
    case FIELD_SYMLINK:
        return matching_link(test, device) != NULL;
    }
    return false;
}

static bool term_holds(struct test test, struct udev_device *device)
{
    while (device && !field_matches(test, device))
        device = test.term->searches_ancestors ? udev_device_get_parent(device) : NULL;

    return test.term->negated ? device == NULL : device != NULL;
}

static bool term_or_alternative_holds(const struct udev_rule *rule, struct test test,
                                      struct udev_device *device)
{
    for (size_t i = 0; i < rule->term_count; i++) {
        const struct udev_term *other = &rule->terms[i];

        if ((other == test.term || udev_terms_are_alternatives(test.term, other)) &&
            term_holds((struct test){ other, test.as_glob }, device))
            return true;
    }
    return false;
}

static bool rule_holds(const struct udev_rule *rule, bool as_glob, struct udev_device *device)
{
    for (size_t i = 0; i < rule->term_count; i++) {
        if (!term_or_alternative_holds(rule, (struct test){ &rule->terms[i], as_glob }, device))
            return false;
    }
    return true;
}

bool udev_rule_matches(const struct udev_rule *rule, struct udev_device *device)
{
    return rule_holds(rule, false, device);
}

bool udev_term_holds(const struct udev_rule *rule, const struct udev_term *term,
                     struct udev_device *device)
{
    return term_or_alternative_holds(rule, (struct test){ term }, device);
}

bool udev_rule_differs_in_udev(const struct udev_rule *rule, struct udev_device *device)
{
    return rule_holds(rule, true, device) != rule_holds(rule, false, device);
}

const char *udev_rule_chosen_link(const struct udev_rule *rule, struct udev_device *device)
{
    for (size_t i = 0; i < rule->term_count; i++) {
        if (rule->terms[i].field == FIELD_SYMLINK && !rule->terms[i].negated)
            return matching_link((struct test){ &rule->terms[i] }, device);
    }
    return NULL;
}
