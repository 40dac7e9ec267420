/* Tells when the machine's devices may have changed, whether or not udevd runs. */
#pragma once

#include <libudev.h>
#include <stdbool.h>

struct event_base;
struct hotplug;

struct hotplug *hotplug_new(struct event_base *loop, struct udev *udev,
                            void (*changed)(void *context), void *context);
void hotplug_free(struct hotplug *hotplug);

/* False if the kernel's events cannot be had, as in some sandboxes. */
bool hotplug_hears_kernel(const struct hotplug *hotplug);
