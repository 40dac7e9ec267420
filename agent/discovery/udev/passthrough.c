#include "agent/discovery/udev/passthrough.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/base/file.h"
#include "common/base/text.h"

#define USB_NODES "/dev/bus/usb/"
#define HEX "+([[:xdigit:]])"

static char *as_variable_name(const char *resource)
{
    char *name = text_trimmed(resource);

    for (char *at = name; *at; at++)
        *at = (char)(*at == '.' || *at == '/' ? '_' : toupper((unsigned char)*at));
    return name;
}

static void add_usb_addresses(const char *resource, bool is_grouped, struct device *device)
{
    for (size_t i = 0; i < device->node_count; i++) {
        const char *path = device->nodes[i].host_path;

        if (fnmatch(USB_NODES "+([0-9])/+([0-9])", path, FNM_EXTMATCH) != 0)
            continue;

        cleanup_free char *suffix = is_grouped ? xasprintf("_%zu", i) : xstrdup("");
        cleanup_free char *name = xasprintf("USB_RESOURCE_%s%s", resource, suffix);
        cleanup_free char *address =
            xasprintf("%lu:%lu", strtoul(path + strlen(USB_NODES), NULL, 10),
                      strtoul(basename(path), NULL, 10));
        strmap_set(&device->properties, name, address);
    }
}

/* The last one in the path; NULL if there is none, or the device hangs on USB. */
static char *pci_address(const char *devpath)
{
    cleanup_strlist struct strlist segments = { 0 };
    const char *address = NULL;

    strlist_split(&segments, devpath, '/');
    for (size_t i = 0; i < segments.count; i++) {
        if (text_starts_with(segments.items[i], "usb"))
            return NULL;
        if (fnmatch(HEX ":" HEX ":" HEX "." HEX, segments.items[i], FNM_EXTMATCH) == 0)
            address = segments.items[i];
    }
    return xstrdup_or_null(address);
}

static void add_vfio_nodes(const char *devpath, struct device *device)
{
    cleanup_free char *link = xasprintf("/sys%s/iommu_group", devpath);
    cleanup_free char *group = path_follow_link(link);

    if (!group)
        return;

    cleanup_free char *node = xasprintf("/dev/vfio/%s", basename(group));
    device_add_node(device, node, node, "rwm");
    device_add_node(device, "/dev/vfio/vfio", "/dev/vfio/vfio", "rwm");
}

void passthrough_add(const struct properties *properties, bool is_grouped, struct device *device)
{
    const char *given = properties_text(properties, "devicePluginResourceName");

    if (!given)
        return;

    cleanup_free char *resource = as_variable_name(given);
    cleanup_free char *devpath = xstrdup(strmap_get(&device->properties, "UDEV_DEVPATH"));
    cleanup_free char *address = pci_address(devpath);
    add_usb_addresses(resource, is_grouped, device);
    if (!address)
        return;

    cleanup_free char *name = xasprintf("PCI_RESOURCE_%s", resource);
    cleanup_free char *wants_vfio =
        text_trimmed(text_or(properties_text(properties, "vfioPassthrough"), ""));
    strmap_set(&device->properties, name, address);
    if (strcasecmp(wants_vfio, "true") == 0)
        add_vfio_nodes(devpath, device);
}
