#include "agent/report/sightings.h"

#include <stdlib.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/model/instance.h"
#include "common/model/names.h"

static void sighting_free(void *value)
{
    struct sighting *sighting = value;

    device_done(&sighting->device);
    free(sighting->identity);
    free(sighting->revision);
    free(sighting->hash);
    free(sighting->name);
    free(sighting->key);
    free(sighting);
}

static void source_free(void *value)
{
    struct source *source = value;

    table_done(&source->by_identity, sighting_free);
    free(source->configuration_key);
    free(source->namespace);
    free(source->name);
    free(source->uid);
    free(source->problem);
    free(source->problem_key);
    free(source);
}

void sightings_done(struct sightings *sightings)
{
    table_done(&sightings->by_key, NULL);
    table_done(&sightings->sources, source_free);
}

struct source *sightings_add_source(struct sightings *sightings, const struct object *configuration)
{
    struct source *source = NEW(struct source);

    source->configuration_key = xstrdup(configuration->key);
    source->namespace = xstrdup(configuration->namespace);
    source->name = xstrdup(configuration->name);
    source->uid = xstrdup(configuration->uid);
    table_put(&sightings->sources, configuration->key, source);
    return source;
}

static void withdraw_name(struct sightings *sightings, const struct sighting *sighting)
{
    table_remove(&sightings->by_key, sighting->key);
    sightings->changed(sightings->context, sighting->key);
}

void sightings_remove_source(struct sightings *sightings, struct source *source)
{
    table_remove(&sightings->sources, source->configuration_key);
    TABLE_FOREACH(entry, &source->by_identity)
        withdraw_name(sightings, table_value(entry));
    source_free(source);
}

/* Takes ownership of hash. */
static void set_hash(struct sighting *sighting, char *hash)
{
    free(sighting->hash);
    free(sighting->name);
    free(sighting->key);
    sighting->hash = hash;
    sighting->name = name_of_instance(sighting->source->name, hash);
    sighting->key = object_key(sighting->source->namespace, sighting->name);
}

static void announce_name(struct sightings *sightings, struct sighting *sighting)
{
    table_put(&sightings->by_key, sighting->key, sighting);
    sightings->changed(sightings->context, sighting->key);
}

char *sighting_long_name(const struct sighting *sighting)
{
    cleanup_free char *hash = device_long_hash(sighting->identity);

    return name_of_instance(sighting->source->name, hash);
}

bool sighting_has_long_name(const struct sighting *sighting)
{
    cleanup_free char *hash = device_long_hash(sighting->identity);

    return text_equal(sighting->hash, hash);
}

void sightings_use_long_name(struct sightings *sightings, struct sighting *sighting)
{
    withdraw_name(sightings, sighting);
    set_hash(sighting, device_long_hash(sighting->identity));
    announce_name(sightings, sighting);
}

static bool owns_instance(const struct sightings *sightings, const struct sighting *sighting,
                          const char *name)
{
    const struct instance *instance =
        sightings->instances ? cache_find(sightings->instances, sighting->source->namespace, name)
                             : NULL;

    return instance && text_equal(instance->device_identity, sighting->identity);
}

static void choose_name(struct sightings *sightings, struct sighting *sighting)
{
    cleanup_free char *long_name = sighting_long_name(sighting);

    set_hash(sighting, device_short_hash(sighting->device.id,
                                         sighting->device.shared ? NULL : sightings->node));
    struct sighting *rival = table_get(&sightings->by_key, sighting->key);

    if (rival && owns_instance(sightings, sighting, sighting->name))
        sightings_use_long_name(sightings, rival);
    else if (rival || owns_instance(sightings, sighting, long_name))
        set_hash(sighting, device_long_hash(sighting->identity));
    announce_name(sightings, sighting);
}

static void take_device(struct sighting *sighting, struct device *device)
{
    device_done(&sighting->device);
    sighting->device = *device;
    *device = (struct device){ 0 };
}

/* Moves the device's sighting from `before` to the source, or makes one. */
static void keep_device(struct sightings *sightings, struct source *source, struct table *before,
                        struct device *device)
{
    cleanup_free char *identity =
        device_identity(device->id, device->shared ? NULL : sightings->node);

    /* Of several devices with one id, the first counts. */
    if (table_get(&source->by_identity, identity))
        return;

    cleanup_free char *revision = device_revision(device);
    struct sighting *sighting = table_remove(before, identity);
    if (!sighting) {
        sighting = NEW(struct sighting);
        sighting->source = source;
        sighting->identity = xstrdup(identity);
        sighting->revision = STEAL(revision);
        take_device(sighting, device);
        choose_name(sightings, sighting);
        log_info("device found", "instance", sighting->key, "id", sighting->device.id);
    } else if (!text_equal(sighting->revision, revision)) {
        text_replace(&sighting->revision, revision);
        take_device(sighting, device);
        sighting->has_news = true;
        sightings->changed(sightings->context, sighting->key);
        log_info("device changed", "instance", sighting->key, "id", sighting->device.id);
    }
    table_put(&source->by_identity, identity, sighting);
}

void sightings_update(struct sightings *sightings, struct source *source,
                      struct device_list *devices, bool is_partial)
{
    struct table before = source->by_identity;

    source->by_identity = (struct table){ 0 };
    source->has_result |= !is_partial;
    for (size_t i = 0; i < devices->count; i++)
        keep_device(sightings, source, &before, &devices->items[i]);

    TABLE_FOREACH(entry, &before) {
        struct sighting *lost = table_value(entry);

        if (is_partial) {
            table_put(&source->by_identity, lost->identity, table_remove(&before, lost->identity));
            continue;
        }
        log_info("device lost", "instance", lost->key, "id", lost->device.id);
        withdraw_name(sightings, lost);
    }
    table_done(&before, sighting_free);
}
