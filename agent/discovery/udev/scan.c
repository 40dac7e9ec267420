#include "agent/discovery/udev/scan.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "agent/discovery/udev/match.h"
#include "common/base/file.h"
#include "common/base/table.h"
#include "common/base/text.h"

#define UDEVD_SOCKET "/run/udev/control"

/* Kept in a table by devpath. */
struct match {
    char *devnode; /* NULL if it has none */
    char *link;    /* NULL unless a SYMLINK term chose it */
    size_t device_index;
};

static void match_free(void *value)
{
    struct match *match = value;

    free(match->devnode);
    free(match->link);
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

static void add_match(struct table *matches, const struct udev_rule *rule,
                      struct udev_device *device)
{
    struct udev_device *usable = nearest_with_node(device);
    struct match *match = table_get(matches, udev_device_get_devpath(usable));

    if (!match) {
        match = NEW(struct match);
        match->devnode = xstrdup_or_null(udev_device_get_devnode(usable));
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

static int find_matches(struct udev *udev, const struct udev_rule *rule, struct table *matches,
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
        if (device && udev_rule_matches(rule, device))
            add_match(matches, rule, device);
        udev_device_unref(device);
    }
    udev_enumerate_unref(enumerator);

    return result < 0 ? error_set(err, "list devices in /sys: %s", strerror(-result)) : 0;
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
    device_add_node(device, match->devnode, container_path, query->permissions);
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

int udev_scan(struct udev *udev, const struct udev_query *query, struct device_list *ret,
              struct error *err)
{
    struct table matches = { 0 };
    int result = 0;

    for (size_t i = 0; result == 0 && i < query->rule_count; i++)
        result = find_matches(udev, &query->rules[i], &matches, err);
    if (result == 0)
        make_devices(query, &matches, ret);

    table_done(&matches, match_free);
    return result;
}
