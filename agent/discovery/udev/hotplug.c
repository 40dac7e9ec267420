#include "agent/discovery/udev/hotplug.h"

#include <event2/event.h>
#include <stdlib.h>

#include "agent/discovery/udev/scan.h"
#include "common/base/log.h"
#include "common/base/path_watch.h"

struct source {
    struct hotplug *hotplug;
    struct udev_monitor *monitor;
    struct event *readable;
};

/* The kernel speaks first, and always. udevd speaks once its links and properties are there, but
 * only in the host's network namespace; in a Pod the sign of that is a change to its database. */
struct hotplug {
    struct source kernel;
    struct source udevd;
    struct path_watch *database;
    void (*changed)(void *context);
    void *context;
};

static void on_readable(evutil_socket_t fd, short what, void *context)
{
    const struct source *source = context;

    /* What the event says does not matter, nor that some were lost: a scan follows. */
    udev_device_unref(udev_monitor_receive_device(source->monitor));
    source->hotplug->changed(source->hotplug->context);
}

static void source_open(struct source *source, struct hotplug *hotplug, struct event_base *loop,
                        struct udev_monitor *monitor)
{
    source->hotplug = hotplug;
    source->monitor = monitor;
    if (!monitor || udev_monitor_enable_receiving(monitor) < 0)
        return;

    source->readable = must_exist(
        event_new(loop, udev_monitor_get_fd(monitor), EV_READ | EV_PERSIST, on_readable, source));
    event_add(source->readable, NULL);
}

static void source_close(struct source *source)
{
    if (source->readable)
        event_free(source->readable);
    udev_monitor_unref(source->monitor);
}

struct hotplug *hotplug_new(struct event_base *loop, struct udev *udev,
                            void (*changed)(void *context), void *context)
{
    struct hotplug *hotplug = NEW(struct hotplug);
    cleanup_error struct error err = { 0 };

    hotplug->changed = changed;
    hotplug->context = context;
    source_open(&hotplug->kernel, hotplug, loop, udev_monitor_new_from_netlink(udev, "kernel"));
    source_open(&hotplug->udevd, hotplug, loop, udev_monitor_new_from_netlink(udev, "udev"));

    hotplug->database = path_watch_new(loop, UDEV_DATABASE, changed, context, &err);
    if (!hotplug->database)
        log_warn("cannot watch the udev database", "error", err.message);
    return hotplug;
}

void hotplug_free(struct hotplug *hotplug)
{
    if (!hotplug)
        return;

    source_close(&hotplug->kernel);
    source_close(&hotplug->udevd);
    path_watch_free(hotplug->database);
    free(hotplug);
}

bool hotplug_hears_kernel(const struct hotplug *hotplug)
{
    return hotplug->kernel.readable != NULL;
}
