/* One resource's socket, and the DevicePlugin service behind it. */
#pragma once

#include "agent/slots/allocations.h"

/* Our sockets' names begin with this, so that those of a crashed agent can be told. */
#define PLUGIN_SOCKET_PREFIX "vigla-"

struct plugin;

/* Borrowed for the life of its plugins. */
struct plugin_host {
    struct event_base *loop;
    const char *directory;
    const struct slots *slots;
    struct allocations *allocations;

    /* The kubelet has closed a plugin's last stream, and will not come back unasked. */
    void (*deserted)(void *context);
};

/* The keys are as for slots_device_set, and are borrowed. context is for `deserted`. */
struct plugin *plugin_new(const struct plugin_host *host, const char *configuration_key,
                          const char *instance_key, void *context);
void plugin_free(struct plugin *plugin);

/* On a socket with a new name, which the kubelet cannot confuse with an earlier one.
 * Returns that name, which is borrowed; NULL on failure. */
const char *plugin_listen(struct plugin *plugin, struct error *err);
void plugin_close(struct plugin *plugin);

/* Tells the kubelet, if the offers have changed. */
void plugin_advertise(struct plugin *plugin, const struct device_set *set);
