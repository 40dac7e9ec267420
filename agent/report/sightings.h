/* The devices that this node sees, each under the name of its Instance. No I/O. */
#pragma once

#include "agent/discovery/device.h"
#include "common/base/table.h"
#include "common/kube/cache.h"
#include "common/model/configuration.h"

struct sighting {
    struct source *source;
    struct device device;
    char *identity;
    char *revision;
    char *hash; /* the end of the Instance's name: short, or long after a collision */
    char *name;
    char *key;

    bool has_news;          /* our own result has changed, and is yet to be written */
    bool long_name_is_free; /* no other node has reported the device under its long name */
};

/* What one Configuration's discovery sees. */
struct source {
    char *configuration_key;
    char *namespace;
    char *name;
    char *uid;
    bool has_result;
    bool has_name_conflict; /* a Configuration in another namespace has its resource names */
    struct table by_identity;

    /* Why one of its devices cannot be reported, and which; NULL if all can. */
    char *problem;
    char *problem_key;
};

struct sightings {
    const char *node;
    const struct cache *instances; /* those that this node is a member of; may be NULL */
    struct table sources;          /* by Configuration key */
    struct table by_key;

    /* What is seen under this Instance key has come, gone or changed. */
    void (*changed)(void *context, const char *key);
    void *context;
};

void sightings_done(struct sightings *sightings);

struct source *sightings_add_source(struct sightings *sightings,
                                    const struct object *configuration);
void sightings_remove_source(struct sightings *sightings, struct source *source);

/* Replaces all that the source sees; a partial list only adds. Takes the devices out of the list.
 */
void sightings_update(struct sightings *sightings, struct source *source,
                      struct device_list *devices, bool is_partial);

/* The short name is another device's, or this one is already known by its long name. */
void sightings_use_long_name(struct sightings *sightings, struct sighting *sighting);

bool sighting_has_long_name(const struct sighting *sighting);

/* The caller owns the result. */
char *sighting_long_name(const struct sighting *sighting);
