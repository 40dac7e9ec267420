/* The one view of each device on this node: what discovery and probes have found, joined with its
 * Instance, its Configuration and the Node. It tells its listeners of every change. No I/O. */
#pragma once

#include "agent/inventory/seen_devices.h"
#include "common/model/instance.h"
#include "common/model/node.h"

struct inventory;

/* Borrowed for the inventory's life. */
struct inventory_options {
    const char *node_name;
    const struct cache *nodes;
    const struct cache *configurations;
    const struct cache *instances; /* those that have this node's label */
};

/* All that is known under one Instance key. Borrowed until a cache or a finding changes. */
struct inventory_entry {
    const struct instance *instance;           /* NULL if this node is in none */
    struct seen_device *seen;                  /* NULL unless it is seen, or was until a doubt */
    const char *doubt;                         /* why nothing can be told of it, or NULL */
    const struct device_source *source;        /* NULL unless a discovery runs for it here */
    const struct configuration *configuration; /* NULL unless it may be reported and given out */
};

/* is_news means that this node's own view has changed, and not only an object in the cluster. */
typedef void inventory_listener(void *context, const char *key, bool is_news);

struct inventory *inventory_new(const struct inventory_options *options);
void inventory_free(struct inventory *inventory);

/* Listeners are called in the order in which they came. */
void inventory_listen(struct inventory *inventory, inventory_listener *changed, void *context);

/* ---- Reading */

struct inventory_entry inventory_get(const struct inventory *inventory, const char *key);

/* For an entry that has an Instance, and whose device is neither seen nor in doubt. */
struct evidence inventory_evidence(const struct inventory *inventory, struct inventory_entry entry);

/* Adds the keys of one Configuration's devices and Instances; with NULL, of all. */
void inventory_keys(const struct inventory *inventory, const char *configuration_key,
                    struct strlist *ret);

/* struct device_source, by Configuration key. */
const struct table *inventory_sources(const struct inventory *inventory);

/* NULL if nothing may be reported or given out for the source, which may be NULL itself. */
const struct configuration *inventory_configuration(const struct inventory *inventory,
                                                    const struct device_source *source);

const char *inventory_node_name(const struct inventory *inventory);

/* NULL while the Node does not exist. */
const struct node *inventory_node(const struct inventory *inventory);

/* ---- Changing */

/* For whoever adds sources and names devices. What is changed through it reaches the listeners. */
struct seen_devices *inventory_seen_devices(struct inventory *inventory);

/* Takes the devices and absences out of the finding. */
void inventory_update(struct inventory *inventory, struct device_source *source,
                      struct finding *finding, int64_t now_ms);

/* Tells the listeners. The second covers one Configuration or, with NULL, all. */
void inventory_announce(struct inventory *inventory, const char *key, bool is_news);
void inventory_announce_all(struct inventory *inventory, const char *configuration_key);
