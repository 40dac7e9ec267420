#include "agent/discovery/udev/departures.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/file.h"
#include "common/base/memory.h"
#include "common/base/text.h"

struct place {
    char *devpath;
    bool was_seen_blind; /* without the udev database */
    bool is_seen;
    char *cause; /* once it is gone */
    bool is_cause_final;
};

static void place_free(void *value)
{
    struct place *place = value;

    free(place->devpath);
    free(place->cause);
    free(place);
}

void departures_done(struct departures *departures)
{
    table_done(&departures->by_id, place_free);
}

char *usb_port_of(const char *devpath)
{
    const char *bus = strstr(devpath, "/usb");
    cleanup_strlist struct strlist segments = { 0 };
    char *port = NULL;

    strlist_split(&segments, text_or(bus, ""), '/');
    for (size_t i = 0; i < segments.count; i++) {
        const char *segment = segments.items[i];

        /* What follows an interface, such as 1-2:1.0, is on another bus. */
        if (port && strchr(segment, ':'))
            break;
        if (isdigit((unsigned char)segment[0]) && strchr(segment, '-') &&
            segment[strspn(segment, "0123456789-.")] == '\0')
            text_replace(&port, segment);
    }
    return port;
}

static char *describe_departure(const char *devpath, bool is_quiet)
{
    cleanup_free char *in_sysfs = xasprintf("/sys%s", devpath);
    cleanup_free char *port = usb_port_of(devpath);
    cleanup_free char *in_port = xasprintf("/sys/bus/usb/devices/%s", text_or(port, ""));

    if (file_exists(in_sysfs))
        return xasprintf("%s is still there, but no udev rule matches it", basename(devpath));
    if (text_starts_with(devpath, "/devices/virtual/"))
        return xasprintf("the virtual device %s was deleted", in_sysfs);
    if (!port)
        return xasprintf("it was unplugged or removed, and %s is gone", in_sysfs);
    if (is_quiet && file_exists(in_port))
        return xasprintf("%s is gone although a device is in USB port %s, so its driver has let "
                         "go of it or has renamed it",
                         basename(devpath), port);
    return xasprintf("it was unplugged from USB port %s", port);
}

static void note_seen(struct departures *departures, const struct device *device, bool is_blind)
{
    struct place *place = table_get(&departures->by_id, device->id);

    if (!place) {
        place = NEW(struct place);
        table_put(&departures->by_id, device->id, place);
    }
    text_replace(&place->devpath, strmap_get(&device->properties, "UDEV_DEVPATH"));
    text_replace(&place->cause, NULL);
    place->was_seen_blind = is_blind;
    place->is_seen = true;
    place->is_cause_final = false;
}

void departures_explain(struct departures *departures, const struct handler_host *host,
                        bool is_quiet, struct finding *finding)
{
    for (size_t i = 0; i < finding->devices.count; i++)
        note_seen(departures, &finding->devices.items[i], finding->is_blind);

    TABLE_FOREACH(entry, &departures->by_id) {
        struct place *place = table_value(entry);
        const char *id = table_key(entry);

        if (place->is_seen) {
            place->is_seen = false;
            continue;
        }
        if (!host->is_known(host, id, false)) {
            place_free(table_remove(&departures->by_id, id));
            continue;
        }

        /* What was seen without the database, and is gone now, is gone. Of the rest we cannot tell.
         */
        if (finding->is_blind && !place->was_seen_blind)
            continue;

        if (!place->cause || (is_quiet && !place->is_cause_final)) {
            free(place->cause);
            place->cause = describe_departure(place->devpath, is_quiet);
            place->is_cause_final = is_quiet;
        }
        finding_not_seen(finding, id, false, place->cause);
    }
}
