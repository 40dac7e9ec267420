#include "agent/discovery/udev/plugged_in.h"

#include <ctype.h>
#include <libudev.h>
#include <string.h>

#include "agent/discovery/udev/departures.h"
#include "common/base/buffer.h"
#include "common/base/memory.h"
#include "common/base/text.h"
#include "common/net/failure.h"

#define MAX_ROWS 500
#define MAX_LINKS 8
#define MAX_VALUE_BYTES 200
#define USB_CLASS_HUB "09"

static bool is_usb_device(struct udev_device *device)
{
    return text_equal(udev_device_get_devtype(device), "usb_device");
}

static bool is_worth_listing(struct udev_device *device, bool includes_virtual)
{
    const char *subsystem = udev_device_get_subsystem(device);

    if (!subsystem || !udev_device_get_devnode(device))
        return false;
    if (includes_virtual)
        return true;

    /* The kernel makes serial ports for which there is no chip. */
    bool is_empty_port = text_equal(subsystem, "tty") &&
                         text_equal(udev_device_get_sysattr_value(device, "type"), "0");
    bool is_hub = text_equal(udev_device_get_sysattr_value(device, "bDeviceClass"), USB_CLASS_HUB);
    return !is_empty_port && !is_hub &&
           !text_starts_with(udev_device_get_devpath(device), "/devices/virtual/");
}

/* A value with any other character could be read as a pattern. */
static bool is_plain(const char *value)
{
    for (const char *at = value; *at; at++) {
        if (!isalnum((unsigned char)*at) && !strchr("-_:. ", *at))
            return false;
    }
    return value[0] != '\0';
}

static void set_text(struct json *object, const char *key, const char *text)
{
    cleanup_free char *printable = text ? text_printable(text, MAX_VALUE_BYTES) : NULL;

    json_set_string(object, key, printable);
}

/* With a field, it also becomes a term of the rule. */
static void add_attribute(struct json *row, struct udev_device *owner, const char *key,
                          const char *field, struct buffer *rule)
{
    const char *raw = udev_device_get_sysattr_value(owner, key);
    cleanup_free char *value = text_trimmed(text_or(raw, ""));

    if (value[0] == '\0')
        return;

    set_text(json_ensure(row, "attributes", JSON_OBJECT), key, value);
    if (field && is_plain(value))
        buffer_printf(rule, ", %s{%s}==\"%s\"", field, key, value);
}

static void describe_usb(struct json *row, struct udev_device *device, struct udev_device *usb,
                         struct buffer *rule)
{
    const char *field = usb == device ? "ATTR" : "ATTRS";
    cleanup_free char *port = usb_port_of(udev_device_get_devpath(usb));

    json_set_string(row, "usbPort", port);
    add_attribute(row, usb, "manufacturer", NULL, rule);
    add_attribute(row, usb, "product", NULL, rule);
    add_attribute(row, usb, "idVendor", field, rule);
    add_attribute(row, usb, "idProduct", field, rule);
    add_attribute(row, usb, "serial", field, rule);

    /* A camera has further nodes for its metadata. */
    add_attribute(row, device, "index", "ATTR", rule);
}

static struct json *describe(struct udev_device *device)
{
    struct json *row = json_new(JSON_OBJECT);
    struct udev_list_entry *link = NULL;
    struct udev_device *usb =
        is_usb_device(device)
            ? device
            : udev_device_get_parent_with_subsystem_devtype(device, "usb", "usb_device");
    cleanup_buffer struct buffer rule = { 0 };

    set_text(row, "node", udev_device_get_devnode(device));
    set_text(row, "subsystem", udev_device_get_subsystem(device));
    buffer_printf(&rule, "SUBSYSTEM==\"%s\"", udev_device_get_subsystem(device));
    add_attribute(row, device, "name", NULL, &rule);
    if (usb)
        describe_usb(row, device, usb, &rule);
    else
        buffer_printf(&rule, ", KERNEL==\"%s\"", udev_device_get_sysname(device));

    udev_list_entry_foreach(link, udev_device_get_devlinks_list_entry(device)) {
        struct json *links = json_ensure(row, "links", JSON_ARRAY);
        cleanup_free char *path = text_printable(udev_list_entry_get_name(link), MAX_VALUE_BYTES);

        if (json_count(links) < MAX_LINKS)
            json_append(links, json_new_string(path));
    }
    json_set_string(row, "rule", buffer_text(&rule));
    return row;
}

struct json *udev_list_plugged_in(bool includes_virtual, size_t *ret_left_off, struct error *err)
{
    struct udev *udev = must_exist(udev_new());
    struct udev_enumerate *enumerator = must_exist(udev_enumerate_new(udev));
    struct udev_list_entry *entry = NULL;
    cleanup_json struct json *rows = json_new(JSON_ARRAY);
    size_t count = 0;

    int result = udev_enumerate_scan_devices(enumerator);
    udev_list_entry_foreach(entry, udev_enumerate_get_list_entry(enumerator)) {
        struct udev_device *device =
            udev_device_new_from_syspath(udev, udev_list_entry_get_name(entry));

        if (device && is_worth_listing(device, includes_virtual) && count++ < MAX_ROWS)
            json_append(rows, describe(device));
        udev_device_unref(device);
    }
    udev_enumerate_unref(enumerator);
    udev_unref(udev);

    *ret_left_off = count > MAX_ROWS ? count - MAX_ROWS : 0;
    if (result >= 0)
        return STEAL(rows);

    cleanup_free char *cause = errno_describe(-result);
    error_set(err, "list devices in /sys: %s", cause);
    return NULL;
}
