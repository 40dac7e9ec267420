#include "agent/discovery/udev/closest.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

#include "agent/discovery/udev/match.h"
#include "common/base/buffer.h"
#include "common/base/memory.h"
#include "common/base/text.h"

#define MAX_VALUE_BYTES 80

/* Names that share less than this have nothing to do with each other. */
#define TELLING_LIKENESS 3
#define MAX_LIKENESS 50

/* Each outweighs all those after it. */
#define POINTS_FOR_TERM 10000
#define POINTS_FOR_VALUE 1000
#define POINTS_FOR_LIKENESS 10
#define POINTS_FOR_USB 4
#define POINTS_FOR_HARDWARE 2
#define POINTS_FOR_NODE 1

/* How a device fares with a term that it fails. */
struct miss {
    const struct udev_term *term;
    char *value; /* the one most like the term's; NULL if it has none */
    int64_t likeness;
    bool parent_has_it;
};

static int64_t likeness_of(const char *value, const char *wanted)
{
    int64_t shared = 0;

    if (strcasecmp(value, wanted) == 0)
        return MAX_LIKENESS;

    while (value[shared] &&
           tolower((unsigned char)value[shared]) == tolower((unsigned char)wanted[shared]))
        shared++;
    return MIN(shared, MAX_LIKENESS - 1);
}

static void offer(struct miss *miss, const char *value)
{
    if (!value)
        return;

    cleanup_free char *trimmed = text_trimmed(value);
    int64_t likeness = likeness_of(trimmed, miss->term->value);

    if (!miss->value || likeness > miss->likeness) {
        text_replace(&miss->value, trimmed);
        miss->likeness = likeness;
    }
}

static void offer_all(struct miss *miss, struct udev_list_entry *list, const char *prefix)
{
    struct udev_list_entry *entry = NULL;

    udev_list_entry_foreach(entry, list) {
        const char *name = udev_list_entry_get_name(entry);

        offer(miss, text_starts_with(name, prefix) ? name + strlen(prefix) : name);
    }
}

static void offer_field(struct miss *miss, struct udev_device *device)
{
    const struct udev_term *term = miss->term;

    switch (term->field) {
    case FIELD_SUBSYSTEM:
        offer(miss, udev_device_get_subsystem(device));
        break;
    case FIELD_KERNEL:
        offer(miss, udev_device_get_sysname(device));
        break;
    case FIELD_DRIVER:
        offer(miss, udev_device_get_driver(device));
        break;
    case FIELD_DEVPATH:
        offer(miss, udev_device_get_devpath(device));
        break;
    case FIELD_ATTR:
        offer(miss, udev_device_get_sysattr_value(device, term->key));
        break;
    case FIELD_ENV:
        offer(miss, udev_device_get_property_value(device, term->key));
        break;
    case FIELD_TAG:
        offer_all(miss, udev_device_get_tags_list_entry(device), "");
        break;
    case FIELD_SYMLINK:
        offer_all(miss, udev_device_get_devlinks_list_entry(device),
                  text_starts_with(term->value, "/dev/") ? "" : "/dev/");
        break;
    }
}

static struct miss miss_of(const struct udev_term *term, struct udev_device *device)
{
    struct miss miss = { term };
    struct udev_term plural = *term;

    plural.searches_ancestors = true;
    if (!term->negated && !term->searches_ancestors &&
        (term->field == FIELD_ATTR || term->field == FIELD_DRIVER))
        miss.parent_has_it = udev_rule_matches(&(struct udev_rule){ &plural, 1 }, device);

    for (struct udev_device *at = device; at; at = udev_device_get_parent(at)) {
        offer_field(&miss, at);
        if (!term->searches_ancestors)
            break;
    }
    if (miss.parent_has_it || term->negated)
        miss.likeness = MAX_LIKENESS;
    return miss;
}

/* Every device has a name and a subsystem, so having one says nothing. */
static bool has_telling_value(const struct miss *miss)
{
    return miss->likeness >= TELLING_LIKENESS || (miss->value && miss->term->key);
}

static char *describe_miss(const struct miss *miss)
{
    const struct udev_term *term = miss->term;
    const char *field = text_or(term->key, term->name);
    cleanup_free char *value = text_printable(text_or(miss->value, "empty"), MAX_VALUE_BYTES);

    if (term->negated)
        return xasprintf("which the term on %s excludes (!=\"%s\")", field, term->value);
    if (miss->parent_has_it)
        return xasprintf("whose %s %s belongs to a parent device, which takes %sS and not %s",
                         field, term->value, term->name, term->name);
    if (!miss->value)
        return xasprintf("which has no %s (the rule wants %s)", field, term->value);
    return xasprintf("whose %s is %s, not %s", field, value, term->value);
}

struct candidate {
    int64_t points; /* 0 if it is not close at all */
    char *name;
    char *clause;
};

static void candidate_done(struct candidate *candidate)
{
    free(candidate->name);
    free(candidate->clause);
}

static int64_t points_for_kind(struct udev_device *device)
{
    const char *devpath = udev_device_get_devpath(device);

    return (strstr(devpath, "/usb") ? POINTS_FOR_USB : 0) +
           (text_starts_with(devpath, "/devices/virtual/") ? 0 : POINTS_FOR_HARDWARE) +
           (udev_device_get_devnode(device) ? POINTS_FOR_NODE : 0);
}

static struct candidate weigh(const struct udev_rule *rule, struct udev_device *device)
{
    struct candidate candidate = { 0 };

    for (size_t i = 0; i < rule->term_count; i++) {
        const struct udev_term *term = &rule->terms[i];

        /* Nearly every device passes an exclusion. */
        if (udev_term_holds(rule, term, device)) {
            candidate.points += term->negated ? 0 : POINTS_FOR_TERM;
            continue;
        }

        struct miss miss = miss_of(term, device);
        if (has_telling_value(&miss) && !term->negated)
            candidate.points += POINTS_FOR_VALUE + miss.likeness * POINTS_FOR_LIKENESS;
        if (!candidate.clause)
            candidate.clause = describe_miss(&miss);
        free(miss.value);
    }

    if (!candidate.clause)
        candidate.points = 0;
    if (candidate.points > 0)
        candidate.points += points_for_kind(device);
    candidate.name = text_printable(udev_device_get_sysname(device), MAX_VALUE_BYTES);
    return candidate;
}

static char *describe_rule(const struct udev_rule *rule)
{
    struct buffer text = { 0 };

    for (size_t i = 0; i < rule->term_count; i++) {
        const struct udev_term *term = &rule->terms[i];

        buffer_separate(&text, ", ");
        buffer_add(&text, term->name);
        if (term->key)
            buffer_printf(&text, "{%s}", term->key);
        buffer_printf(&text, "%s\"%s\"", term->negated ? "!=" : "==", term->value);
    }
    return buffer_take(&text);
}

struct hint udev_find_closest(struct udev *udev, const struct udev_rule *rule, size_t number)
{
    struct udev_enumerate *enumerator = must_exist(udev_enumerate_new(udev));
    struct udev_list_entry *entry = NULL;
    CLEANUP(candidate_done) struct candidate best = { 0 };

    udev_enumerate_scan_devices(enumerator);
    udev_list_entry_foreach(entry, udev_enumerate_get_list_entry(enumerator)) {
        struct udev_device *device =
            udev_device_new_from_syspath(udev, udev_list_entry_get_name(entry));
        struct candidate loser = device ? weigh(rule, device) : (struct candidate){ 0 };

        /* The list is sorted, so of equals the same one always wins. */
        if (loser.points > best.points) {
            struct candidate winner = loser;

            loser = best;
            best = winner;
        }
        candidate_done(&loser);
        udev_device_unref(device);
    }
    udev_enumerate_unref(enumerator);

    cleanup_free char *written = describe_rule(rule);
    cleanup_free char *closest =
        best.points > 0 ? xasprintf("The closest device is %s, %s", best.name, best.clause)
                        : xstrdup("No device comes close");
    return (struct hint){
        .subject = xasprintf("udev rule %zu", number),
        .text = xasprintf("udev rule %zu (%s) matches nothing. %s", number, written, closest),
        .closeness = best.points,
        .is_in_vain = true,
    };
}
