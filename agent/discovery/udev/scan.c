#include "agent/discovery/udev/scan.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "agent/discovery/udev/match.h"
#include "common/base/file.h"
#include "common/base/table.h"
#include "common/base/text.h"

#define UDEVD_SOCKET "/run/udev/control"
#define MAX_NAMES_SHOWN 5

/* Kept in a table by devpath. */
struct match {
    char *devnode; /* NULL if it has none */
    char *link;    /* NULL unless a SYMLINK term chose it */
    char *port_link;
    size_t device_index;
};

static void match_free(void *value)
{
    struct match *match = value;

    free(match->devnode);
    free(match->link);
    free(match->port_link);
    free(match);
}

/* As in Akri, a device without a node gives way to its nearest ancestor that has one. */
static struct udev_device *nearest_with_node(struct udev_device *device)
{
    for (struct udev_device *at = device; at; at = udev_device_get_parent(at)) {
        if (udev_device_get_devnode(at))
            return at;
    }
    return device;
}

/* udevd's link that names the device by where it is plugged in, as its Instance does; or NULL. */
static const char *find_port_link(struct udev_device *device)
{
    struct udev_list_entry *entry = NULL;

    udev_list_entry_foreach(entry, udev_device_get_devlinks_list_entry(device)) {
        const char *link = udev_list_entry_get_name(entry);

        if (!strstr(link, "/by-path/"))
            continue;

        /* Several devices may claim one link. */
        cleanup_free char *target = realpath(link, NULL);
        if (target && text_equal(target, udev_device_get_devnode(device)))
            return link;
    }
    return NULL;
}

static void add_match(struct table *matches, const struct udev_rule *rule,
                      struct udev_device *device)
{
    struct udev_device *usable = nearest_with_node(device);
    struct match *match = table_get(matches, udev_device_get_devpath(usable));

    if (!match) {
        match = NEW(struct match);
        match->devnode = xstrdup_or_null(udev_device_get_devnode(usable));
        match->port_link = xstrdup_or_null(find_port_link(usable));
        table_put(matches, udev_device_get_devpath(usable), match);
    }
    if (!match->link && match->devnode)
        match->link = xstrdup_or_null(udev_rule_chosen_link(rule, device));
}

/* Only saves time: every device that comes back is still tested against the whole rule. */
static void narrow(struct udev_enumerate *enumerator, const struct udev_rule *rule)
{
    for (size_t i = 0; i < rule->term_count; i++) {
        const struct udev_term *term = &rule->terms[i];
        const struct strlist *globs = pattern_globs(term->pattern);

        for (size_t k = 0; !term->negated && !term->searches_ancestors && k < globs->count; k++) {
            if (term->field == FIELD_SUBSYSTEM)
                udev_enumerate_add_match_subsystem(enumerator, globs->items[k]);
            else if (term->field == FIELD_KERNEL)
                udev_enumerate_add_match_sysname(enumerator, globs->items[k]);
        }
    }
}

/* Until udevd has seen to a new device, it would pass an exclusion that is about to apply. */
static bool must_wait_for_udevd(const struct udev_rule *rule)
{
    for (size_t i = 0; i < rule->term_count; i++) {
        if (rule->terms[i].negated && udev_term_needs_database(&rule->terms[i]))
            return file_exists(UDEVD_SOCKET);
    }
    return false;
}

static bool chooses_by_name_alone(const struct udev_rule *rule)
{
    bool has_name = false;

    for (size_t i = 0; i < rule->term_count; i++) {
        const struct udev_term *term = &rule->terms[i];

        if (term->field == FIELD_KERNEL)
            has_name |= !term->negated;
        else if (!term->negated && !term->searches_ancestors)
            return false;
    }
    return has_name;
}

/* A bus's port may have the name of the device file behind it, as with ttyUSB0 and i2c-1. The name
 * then means the file. A usb-serial port comes a moment before its tty, and outlasts it. */
static bool is_namesake(const struct udev_rule *rule, const struct strlist *names_with_node,
                        struct udev_device *device)
{
    if (udev_device_get_devnode(device) || !chooses_by_name_alone(rule))
        return false;
    return text_equal(udev_device_get_subsystem(device), "usb-serial") ||
           strlist_contains(names_with_node, udev_device_get_sysname(device));
}

static bool may_read_as_regex(const struct udev_rule *rule)
{
    for (size_t i = 0; i < rule->term_count; i++) {
        if (pattern_is_ambiguous(rule->terms[i].pattern))
            return true;
    }
    return false;
}

/* The devices that one rule matches. */
struct selection {
    struct udev_device **devices;
    size_t count;
    struct strlist names_with_node;
    struct strlist admitted_by_regex; /* names; udev would not have matched them */
    struct strlist excluded_by_regex;
};

static void selection_done(struct selection *selection)
{
    for (size_t i = 0; i < selection->count; i++)
        udev_device_unref(selection->devices[i]);
    free(selection->devices);
    strlist_done(&selection->names_with_node);
    strlist_done(&selection->admitted_by_regex);
    strlist_done(&selection->excluded_by_regex);
}

static void consider(const struct udev_rule *rule, struct udev_device *device,
                     struct selection *selection)
{
    const char *name = udev_device_get_sysname(device);
    bool matches = udev_rule_matches(rule, device);

    if (may_read_as_regex(rule) && udev_rule_differs_in_udev(rule, device))
        strlist_add_once(matches ? &selection->admitted_by_regex : &selection->excluded_by_regex,
                         name);
    if (matches)
        *ARRAY_APPEND(selection->devices, selection->count) = udev_device_ref(device);
    if (matches && udev_device_get_devnode(device))
        strlist_add(&selection->names_with_node, name);
}

static int select_devices(struct udev *udev, const struct udev_rule *rule, struct selection *ret,
                          struct error *err)
{
    struct udev_enumerate *enumerator = must_exist(udev_enumerate_new(udev));
    struct udev_list_entry *entry = NULL;

    narrow(enumerator, rule);
    if (must_wait_for_udevd(rule))
        udev_enumerate_add_match_is_initialized(enumerator);

    int result = udev_enumerate_scan_devices(enumerator);
    udev_list_entry_foreach(entry, udev_enumerate_get_list_entry(enumerator)) {
        struct udev_device *device =
            udev_device_new_from_syspath(udev, udev_list_entry_get_name(entry));

        /* It may have gone since it was listed. Any other failure is no sign that it has. */
        if (!device && errno != ENOENT && errno != ENODEV)
            result = -errno;
        if (device)
            consider(rule, device, ret);
        udev_device_unref(device);
    }
    udev_enumerate_unref(enumerator);
    if (result >= 0)
        return 0;

    cleanup_free char *cause = errno_describe(-result);
    return error_set(err, "list devices in /sys: %s", cause);
}

static void note_regex(struct strlist *names, size_t rule_number, const char *effect,
                       struct strlist *notes)
{
    if (names->count == 0)
        return;

    strlist_sort(names);
    cleanup_free char *shown =
        strlist_join(&(struct strlist){ names->items, MIN(names->count, MAX_NAMES_SHOWN) }, ", ");
    strlist_addf(notes,
                 "udev rule %zu %s %s%s only because its values also count as regular expressions, "
                 "as in Akri; there * and ? make the character before them optional",
                 rule_number, effect, shown, names->count > MAX_NAMES_SHOWN ? " and more" : "");
}

/* Returns how many devices the rule matches, or -1. */
static ssize_t find_matches(struct udev *udev, const struct udev_query *query, size_t index,
                            struct table *matches, struct strlist *notes, struct error *err)
{
    const struct udev_rule *rule = &query->rules[index];
    CLEANUP(selection_done) struct selection selection = { 0 };

    if (select_devices(udev, rule, &selection, err) < 0)
        return -1;

    /* In a group, the namesake's ancestor is what names the Instance. */
    for (size_t i = 0; i < selection.count; i++) {
        if (query->group_recursive ||
            !is_namesake(rule, &selection.names_with_node, selection.devices[i]))
            add_match(matches, rule, selection.devices[i]);
    }
    note_regex(&selection.admitted_by_regex, index + 1, "matches", notes);
    note_regex(&selection.excluded_by_regex, index + 1, "leaves out", notes);
    return (ssize_t)selection.count;
}

/* The outermost match above devpath, or NULL. By whole segments: 1-10 is not under 1-1. */
static const struct match *outermost_above(const struct table *matches, const char *devpath)
{
    for (const char *slash = strchr(devpath + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        cleanup_free char *ancestor = xstrndup(devpath, (size_t)(slash - devpath));
        const struct match *match = table_get(matches, ancestor);

        if (match)
            return match;
    }
    return NULL;
}

static void add_node(struct device *device, const struct udev_query *query,
                     const struct match *match)
{
    /* A link outlasts renumbering, so that is the path which containers get. */
    const char *container_path = text_or(match->link, match->devnode);
    cleanup_free char *property = query->group_recursive
                                      ? xasprintf("UDEV_DEVNODE_%zu", device->node_count)
                                      : xstrdup("UDEV_DEVNODE");

    strmap_set(&device->properties, property, container_path);
    device_add_node(device, match->devnode, container_path, query->permissions)->host_link =
        xstrdup_or_null(text_or(match->link, match->port_link));
}

static void make_devices(const struct udev_query *query, const struct table *matches,
                         struct device_list *devices)
{
    cleanup_strlist struct strlist devpaths = { 0 };

    /* Sorted, so that a parent comes before its children and node numbers are stable. */
    TABLE_FOREACH(entry, matches)
        strlist_add(&devpaths, table_key(entry));
    strlist_sort(&devpaths);

    for (size_t i = 0; i < devpaths.count; i++) {
        const char *devpath = devpaths.items[i];
        struct match *match = table_get(matches, devpath);
        const struct match *top = query->group_recursive ? outermost_above(matches, devpath) : NULL;

        match->device_index = top ? top->device_index : devices->count;
        if (!top)
            strmap_set(&device_list_add(devices, text_or(match->link, devpath))->properties,
                       "UDEV_DEVPATH", devpath);
        if (match->devnode)
            add_node(&devices->items[match->device_index], query, match);
    }
}

int udev_scan(struct udev *udev, const struct udev_query *query, struct finding *ret,
              bool *is_in_vain, struct error *err)
{
    struct table matches = { 0 };
    int result = 0;

    /* libudev takes a missing sysfs for an empty one. */
    if (!file_exists("/sys/devices"))
        return error_set(err, "/sys/devices is missing; mount sysfs at /sys");

    for (size_t i = 0; result == 0 && i < query->rule_count; i++) {
        ssize_t count = find_matches(udev, query, i, &matches, &ret->notes, err);

        is_in_vain[i] = count == 0;
        result = count < 0 ? -1 : 0;
    }
    if (result == 0)
        make_devices(query, &matches, &ret->devices);

    table_done(&matches, match_free);
    return result;
}
