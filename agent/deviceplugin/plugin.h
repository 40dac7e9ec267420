/* One resource's socket, and the DevicePlugin service behind it. */
#pragma once

#include "agent/slots/slots.h"

/* Our sockets' names begin with this, so that those of a crashed agent can be told. */
#define PLUGIN_SOCKET_PREFIX "vigla-"

struct plugin {
    struct kubelet *kubelet;
    char *resource;
    char *configuration_key;
    char *instance_key; /* NULL for the Configuration's own resource */

    char *socket_path; /* NULL unless it listens */
    struct grpc_server *server;
    struct grpc_call **watchers;
    size_t watcher_count;
    struct offers advertised;

    /* The kubelet has closed its last stream, and will not come back unasked. */
    void (*deserted)(struct plugin *plugin);
};

struct plugin *plugin_new(struct kubelet *kubelet, const char *resource,
                          const char *configuration_key, const char *instance_key,
                          void (*deserted)(struct plugin *plugin));
void plugin_free(struct plugin *plugin);

/* On a socket with a new name, which the kubelet cannot confuse with an earlier one. */
int plugin_listen(struct plugin *plugin, struct error *err);
void plugin_close(struct plugin *plugin);

/* Tells the kubelet, if the offers have changed. */
void plugin_advertise(struct plugin *plugin, const struct device_set *set);
