#include "agent/discovery/udev/match.h"

#include <fnmatch.h>
#include <string.h>

#include "common/base/text.h"

#define DEV_DIRECTORY "/dev/"

/* In doubt a device is left out, whether the term selects or excludes. */
static bool value_matches(const struct udev_term *term, const char *value)
{
    return pattern_matches(term->pattern, value, term->negated);
}

static bool attribute_matches(const struct udev_term *term, struct udev_device *device)
{
    const char *value = udev_device_get_sysattr_value(device, term->key);

    if (!value)
        return false;

    /* Drivers pad names and serial numbers with spaces. */
    cleanup_free char *trimmed = text_trimmed(value);
    return value_matches(term, value) || value_matches(term, trimmed);
}

static bool property_matches(const struct udev_term *term, struct udev_device *device)
{
    struct udev_list_entry *entry = NULL;

    udev_list_entry_foreach(entry, udev_device_get_properties_list_entry(device)) {
        if (fnmatch(term->key, udev_list_entry_get_name(entry), 0) == 0 &&
            value_matches(term, udev_list_entry_get_value(entry)))
            return true;
    }
    return false;
}

static bool tag_matches(const struct udev_term *term, struct udev_device *device)
{
    struct udev_list_entry *entry = NULL;

    udev_list_entry_foreach(entry, udev_device_get_tags_list_entry(device)) {
        if (value_matches(term, udev_list_entry_get_name(entry)))
            return true;
    }
    return false;
}

/* Of several the first in the alphabet, so that the choice is stable. */
static const char *matching_link(const struct udev_term *term, struct udev_device *device)
{
    struct udev_list_entry *entry = NULL;
    const char *chosen = NULL;

    udev_list_entry_foreach(entry, udev_device_get_devlinks_list_entry(device)) {
        const char *link = udev_list_entry_get_name(entry);
        const char *relative =
            text_starts_with(link, DEV_DIRECTORY) ? link + strlen(DEV_DIRECTORY) : link;

        if ((value_matches(term, relative) || value_matches(term, link)) &&
            (!chosen || strcmp(link, chosen) < 0))
            chosen = link;
    }
    return chosen;
}

static bool field_matches(const struct udev_term *term, struct udev_device *device)
{
    switch (term->field) {
    case FIELD_SUBSYSTEM:
        return value_matches(term, udev_device_get_subsystem(device));
    case FIELD_KERNEL:
        return value_matches(term, udev_device_get_sysname(device));
    case FIELD_DRIVER:
        return value_matches(term, udev_device_get_driver(device));
    case FIELD_DEVPATH:
        return value_matches(term, udev_device_get_devpath(device));
    case FIELD_ATTR:
        return attribute_matches(term, device);
    case FIELD_ENV:
        return property_matches(term, device);
    case FIELD_TAG:
        return tag_matches(term, device);
    case FIELD_SYMLINK:
        return matching_link(term, device) != NULL;
    }
    return false;
}

static bool term_holds(const struct udev_term *term, struct udev_device *device)
{
    while (device && !field_matches(term, device))
        device = term->searches_ancestors ? udev_device_get_parent(device) : NULL;

    return term->negated ? device == NULL : device != NULL;
}

static bool term_or_alternative_holds(const struct udev_rule *rule, const struct udev_term *term,
                                      struct udev_device *device)
{
    for (size_t i = 0; i < rule->term_count; i++) {
        const struct udev_term *other = &rule->terms[i];

        if ((other == term || udev_terms_are_alternatives(term, other)) &&
            term_holds(other, device))
            return true;
    }
    return false;
}

bool udev_rule_matches(const struct udev_rule *rule, struct udev_device *device)
{
    for (size_t i = 0; i < rule->term_count; i++) {
        if (!term_or_alternative_holds(rule, &rule->terms[i], device))
            return false;
    }
    return true;
}

const char *udev_rule_chosen_link(const struct udev_rule *rule, struct udev_device *device)
{
    for (size_t i = 0; i < rule->term_count; i++) {
        if (rule->terms[i].field == FIELD_SYMLINK && !rule->terms[i].negated)
            return matching_link(&rule->terms[i], device);
    }
    return NULL;
}
