#include "agent/discovery/onvif/twins.h"

#include <stdlib.h>
#include <string.h>

#include "agent/discovery/onvif/urls.h"
#include "common/base/text.h"

/* All that have one uuid. A host's name counts as IPv4. */
struct family {
    bool has_ipv4_instance;
    bool has_ipv6_instance;
    bool may_work_over_ipv4;
    bool awaits_ipv6_check;
    const struct camera *best_ipv6;
};

static bool has_instance(const struct twins *twins, const struct camera *camera)
{
    return twins->roster->host->is_known(twins->roster->host, camera->id, true);
}

static bool is_excluded(const struct camera *camera)
{
    struct verdict verdict = camera_verdict(camera);

    return camera->heard.is_displaced || (verdict.filter && !verdict.is_undecided);
}

static void add_camera(struct twins *twins, const struct camera *camera)
{
    struct family *family = table_get(&twins->by_uuid, camera->uuid);

    if (!family) {
        family = NEW(struct family);
        table_put(&twins->by_uuid, camera->uuid, family);
    }
    if (is_excluded(camera))
        return;

    if (!url_is_ipv6(camera->url))
        family->may_work_over_ipv4 |= camera->state != CAMERA_ABSENT;
    else if (camera->state == CAMERA_UNCHECKED)
        family->awaits_ipv6_check = true;
    else if (camera->state == CAMERA_ALIVE &&
             (!family->best_ipv6 || strcmp(camera->id, family->best_ipv6->id) < 0))
        family->best_ipv6 = camera;
}

/* An id is a URL, a hyphen and a uuid, and both may have hyphens of their own. */
static void add_instance(struct twins *twins, const char *id)
{
    for (const char *hyphen = strchr(id, '-'); hyphen; hyphen = strchr(hyphen + 1, '-')) {
        struct family *family = table_get(&twins->by_uuid, hyphen + 1);

        if (!family)
            continue;

        cleanup_free char *url = xstrndup(id, (size_t)(hyphen - id));
        if (url_is_ipv6(url))
            family->has_ipv6_instance = true;
        else
            family->has_ipv4_instance = true;
        return;
    }
}

void twins_init(struct twins *twins, const struct roster *roster)
{
    cleanup_strlist struct strlist known = { 0 };

    *twins = (struct twins){ roster };
    TABLE_FOREACH(entry, &roster->cameras)
        add_camera(twins, table_value(entry));

    roster->host->list_known(roster->host, &known);
    for (size_t i = 0; i < known.count; i++)
        add_instance(twins, known.items[i]);
}

void twins_done(struct twins *twins)
{
    table_done(&twins->by_uuid, free);
}

bool twins_hide(const struct twins *twins, const struct camera *camera)
{
    const struct family *family = table_get(&twins->by_uuid, camera->uuid);

    if (has_instance(twins, camera))
        return false;
    if (!url_is_ipv6(camera->url))
        return family->has_ipv6_instance && !family->has_ipv4_instance;

    if (family->has_ipv4_instance || family->has_ipv6_instance || family->may_work_over_ipv4 ||
        family->awaits_ipv6_check || camera->heard.first_round > twins->roster->ended_round)
        return true;
    return family->best_ipv6 && family->best_ipv6 != camera;
}
