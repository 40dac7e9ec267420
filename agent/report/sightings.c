#include "agent/report/sightings.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/model/instance.h"
#include "common/model/names.h"

static void sighting_free(void *value)
{
    struct sighting *sighting = value;

    device_done(&sighting->device);
    if (sighting->successor)
        device_done(sighting->successor);
    free(sighting->successor);
    free(sighting->doubt);
    free(sighting->identity);
    free(sighting->revision);
    free(sighting->hash);
    free(sighting->name);
    free(sighting->key);
    free(sighting);
}

static void absence_free(void *value)
{
    absence_done(value);
    free(value);
}

static void source_free(void *value)
{
    struct source *source = value;

    table_done(&source->by_identity, sighting_free);
    free(source->configuration_key);
    free(source->namespace);
    free(source->name);
    free(source->uid);
    table_done(&source->absences, absence_free);
    free(source->doubt);
    free(source);
}

void sightings_done(struct sightings *sightings)
{
    table_done(&sightings->by_key, NULL);
    table_done(&sightings->sources, source_free);
}

struct source *sightings_add_source(struct sightings *sightings, const struct object *configuration,
                                    int64_t now_ms)
{
    struct source *source = NEW(struct source);

    source->configuration_key = xstrdup(configuration->key);
    source->namespace = xstrdup(configuration->namespace);
    source->name = xstrdup(configuration->name);
    source->uid = xstrdup(configuration->uid);
    source->added_ms = now_ms;
    source->doubt = xstrdup(DOUBT_NOT_TRIED);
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

static const char *node_of(const struct sightings *sightings, bool shared)
{
    return shared ? NULL : sightings->node;
}

/* The caller owns the result. */
static char *short_name(const struct sightings *sightings, const struct source *source,
                        const char *id, bool shared)
{
    cleanup_free char *hash = device_short_hash(id, node_of(sightings, shared));

    return name_of_instance(source->name, hash);
}

static const struct instance *find_instance(const struct sightings *sightings,
                                            const struct source *source, const char *name)
{
    return sightings->instances ? cache_find(sightings->instances, source->namespace, name) : NULL;
}

static bool owns_instance(const struct sightings *sightings, const struct sighting *sighting,
                          const char *name)
{
    const struct instance *instance = find_instance(sightings, sighting->source, name);

    return instance && text_equal(instance->device_identity, sighting->identity);
}

/* The name of the Instance that this node is in for the device, or NULL. The caller owns it. */
static char *name_in_cluster(const struct sightings *sightings, const struct source *source,
                             const char *id, bool shared)
{
    cleanup_free char *identity = device_identity(id, node_of(sightings, shared));
    cleanup_free char *long_hash = device_long_hash(identity);
    cleanup_free char *name = name_of_instance(source->name, long_hash);

    if (find_instance(sightings, source, name))
        return STEAL(name);

    cleanup_free char *usual = short_name(sightings, source, id, shared);
    const struct instance *instance = find_instance(sightings, source, usual);

    /* One that Akri made has no identity until it is adopted. */
    if (instance && text_equal(text_or(instance->device_identity, identity), identity))
        return STEAL(usual);
    return NULL;
}

static bool has_instance(const struct sightings *sightings, const struct source *source,
                         const struct device *device)
{
    cleanup_free char *name = name_in_cluster(sightings, source, device->id, device->shared);

    return name != NULL;
}

bool sightings_know(const struct sightings *sightings, const struct source *source, const char *id,
                    bool shared)
{
    cleanup_free char *identity = device_identity(id, node_of(sightings, shared));
    cleanup_free char *name = name_in_cluster(sightings, source, id, shared);

    return name || table_get(&source->by_identity, identity);
}

static void choose_name(struct sightings *sightings, struct sighting *sighting)
{
    cleanup_free char *long_name = sighting_long_name(sighting);

    set_hash(sighting,
             device_short_hash(sighting->device.id, node_of(sightings, sighting->device.shared)));
    struct sighting *rival = table_get(&sightings->by_key, sighting->key);

    if (rival && owns_instance(sightings, sighting, sighting->name))
        sightings_use_long_name(sightings, rival);
    else if (rival || owns_instance(sightings, sighting, long_name))
        set_hash(sighting, device_long_hash(sighting->identity));
    announce_name(sightings, sighting);
}

static void take_device(struct device *slot, struct device *device)
{
    device_done(slot);
    *slot = *device;
    *device = (struct device){ 0 };
}

/* Moves the device's sighting from `before` to the source, or makes one. Returns NULL if the source
 * has it already: of several devices with one id, the first counts. */
static struct sighting *keep_device(struct sightings *sightings, struct source *source,
                                    struct table *before, struct device *device)
{
    cleanup_free char *identity = device_identity(device->id, node_of(sightings, device->shared));

    if (table_get(&source->by_identity, identity))
        return NULL;

    cleanup_free char *revision = device_revision(device);
    struct sighting *sighting = table_remove(before, identity);
    bool is_new = !sighting;

    if (is_new) {
        sighting = NEW(struct sighting);
        sighting->source = source;
        sighting->identity = xstrdup(identity);
    }

    bool has_changed = !text_equal(sighting->revision, revision) ||
                       sighting->device.is_incomplete != device->is_incomplete;
    cleanup_free char *doubt = STEAL(sighting->doubt);
    text_replace(&sighting->revision, revision);
    take_device(&sighting->device, device);
    table_put(&source->by_identity, identity, sighting);

    if (is_new) {
        choose_name(sightings, sighting);
        log_info("device found", "instance", sighting->key, "id", sighting->device.id);
    } else if (has_changed) {
        sighting->has_news = true;
        log_info("device changed", "instance", sighting->key, "id", sighting->device.id);
    }
    if (!is_new && (has_changed || doubt))
        sightings->changed(sightings->context, sighting->key);
    return sighting;
}

/* The former id is tried first, until the reporter has found that no Instance has it. */
static bool goes_by_former_id(const struct sightings *sightings, const struct source *source,
                              const struct table *before, const struct device *device)
{
    if (!device->former || !sightings->instances)
        return false;
    if (has_instance(sightings, source, device->former))
        return true;

    cleanup_free char *identity = device_identity(device->id, node_of(sightings, device->shared));
    return !table_get(before, identity) && !table_get(&source->by_identity, identity) &&
           !has_instance(sightings, source, device);
}

static void keep_under_either_id(struct sightings *sightings, struct source *source,
                                 struct table *before, struct device *device)
{
    struct sighting *former = NULL;

    if (goes_by_former_id(sightings, source, before, device))
        former = keep_device(sightings, source, before, device->former);
    if (!former) {
        keep_device(sightings, source, before, device);
        return;
    }

    if (!former->successor)
        former->successor = NEW(struct device);
    take_device(former->successor, device);
}

void sightings_use_successor(struct sightings *sightings, struct sighting *sighting)
{
    table_remove(&sighting->source->by_identity, sighting->identity);
    withdraw_name(sightings, sighting);
    keep_device(sightings, sighting->source, &(struct table){ 0 }, sighting->successor);
    sighting_free(sighting);
}

static const struct absence *find_absence(const struct source *source, const char *key)
{
    return table_get(&source->absences, basename(key));
}

static const char *doubt_of_unseen(const struct source *source, const char *key)
{
    const struct absence *absence = find_absence(source, key);

    if (!absence)
        return source->doubt;
    return absence->answer == ANSWER_CANNOT_TELL ? absence->cause : NULL;
}

const char *sightings_doubt(const struct sightings *sightings, const struct source *source,
                            const char *key)
{
    const struct sighting *sighting = table_get(&sightings->by_key, key);

    return sighting ? sighting->doubt : doubt_of_unseen(source, key);
}

/* NULL if it is of no account: not seen, and without an Instance. The caller owns the result. */
static char *name_of_absent(const struct sightings *sightings, const struct source *source,
                            const struct absence *absence)
{
    cleanup_free char *identity = device_identity(absence->id, node_of(sightings, absence->shared));
    const struct sighting *sighting = table_get(&source->by_identity, identity);

    if (sighting)
        return xstrdup(sighting->name);

    char *name = name_in_cluster(sightings, source, absence->id, absence->shared);
    if (!name && absence->answer == ANSWER_CANNOT_TELL)
        return short_name(sightings, source, absence->id, absence->shared);
    return name;
}

static void keep_absences(const struct sightings *sightings, struct source *source,
                          struct finding *finding)
{
    table_done(&source->absences, absence_free);
    text_replace(&source->doubt,
                 text_or(finding->doubt, finding->is_partial ? DOUBT_NOT_TRIED : NULL));

    for (size_t i = 0; i < finding->absence_count; i++) {
        struct absence *absence = &finding->absences[i];
        cleanup_free char *name = name_of_absent(sightings, source, absence);
        struct absence *kept = name ? table_get(&source->absences, name) : NULL;

        /* A device may be named twice, and then "could not tell" is the safe answer. */
        if (!name || (kept && kept->answer == ANSWER_CANNOT_TELL))
            continue;

        if (!kept) {
            kept = NEW(struct absence);
            table_put(&source->absences, name, kept);
        }
        absence_done(kept);
        *kept = *absence;
        *absence = (struct absence){ 0 };
    }
}

/* Returns whether the sighting stays. */
static bool judge_unseen(struct sightings *sightings, struct sighting *sighting, int64_t now_ms)
{
    const struct absence *absence = find_absence(sighting->source, sighting->key);
    const char *doubt = doubt_of_unseen(sighting->source, sighting->key);

    if (!doubt) {
        log_info("device lost", "instance", sighting->key, "id", sighting->device.id, "cause",
                 absence ? absence->cause : NULL);
        withdraw_name(sightings, sighting);
        return false;
    }

    if (!sighting->doubt)
        sighting->doubted_since_ms = now_ms;
    if (log_is_news(&sighting->doubt, doubt) && absence)
        log_warn("cannot tell whether a device is there", "instance", sighting->key, "cause",
                 doubt);
    return true;
}

void sightings_update(struct sightings *sightings, struct source *source, struct finding *finding,
                      int64_t now_ms)
{
    struct table before = source->by_identity;

    keep_absences(sightings, source, finding);
    source->by_identity = (struct table){ 0 };
    source->has_result |= !source->doubt;
    for (size_t i = 0; i < finding->devices.count; i++)
        keep_under_either_id(sightings, source, &before, &finding->devices.items[i]);

    TABLE_FOREACH(entry, &before) {
        struct sighting *unseen = table_value(entry);

        if (judge_unseen(sightings, unseen, now_ms))
            table_put(&source->by_identity, unseen->identity,
                      table_remove(&before, unseen->identity));
    }
    table_done(&before, sighting_free);
}
