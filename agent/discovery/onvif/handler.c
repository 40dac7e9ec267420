#include "agent/discovery/onvif/handler.h"

#include <stdlib.h>
#include <string.h>

#include "agent/discovery/details.h"
#include "agent/discovery/filter.h"
#include "agent/discovery/onvif/camera.h"
#include "agent/discovery/onvif/multicast.h"
#include "agent/discovery/poller.h"
#include "common/base/clock.h"
#include "common/base/table.h"
#include "common/base/text.h"
#include "common/base/timer.h"

#define MAX_LISTEN_SECONDS 3600
#define MAX_SHOWN_BYTES 150

/* Twice the limit on devices, so that the limit can be named and a flood still ends. */
#define MAX_CANDIDATES 10000

struct run {
    const struct handler_host *host;
    struct filter ip_addresses;
    struct filter mac_addresses;
    struct filter scopes;
    struct filter uuids;
    int64_t listen_ms;
    struct logins logins;

    struct poller *poller;
    struct multicast *multicast;
    struct timer *listening;
    char *multicast_problem;
    struct table cameras; /* by id */
    struct strmap heard;  /* in this round: URL to uuid, filtered out or not */
};

static bool passes_filters(const struct run *run, const struct camera *camera)
{
    return filter_admits(&run->ip_addresses, camera->ip_address) &&
           filter_admits(&run->mac_addresses, camera->mac_address);
}

static void hear_url(struct run *run, const char *url, const char *uuid)
{
    cleanup_free char *id = camera_id(url, uuid);
    struct camera *camera = table_get(&run->cameras, id);

    if (!camera && table_count(&run->cameras) < MAX_CANDIDATES) {
        camera = camera_new(url, uuid, logins_find(&run->logins, uuid));
        table_put(&run->cameras, id, camera);
    }

    /* However often it answers, it is checked once a round. */
    if (camera && !camera->was_heard && !camera->fetch)
        poller_add(run->poller, id, camera->is_alive);
    if (camera)
        camera->was_heard = true;
}

static void on_match(void *context, const struct probe_match *match)
{
    struct run *run = context;
    bool is_wanted =
        filter_admits_any(&run->scopes, &match->scopes) && filter_admits(&run->uuids, match->uuid);

    for (size_t i = 0; i < match->urls.count; i++) {
        if (run->heard.count < MAX_CANDIDATES)
            strmap_set(&run->heard, match->urls.items[i], match->uuid);
        if (is_wanted)
            hear_url(run, match->urls.items[i], match->uuid);
    }
}

static void on_checked(void *context, struct camera *camera)
{
    const struct run *run = context;

    poller_checked(run->poller, camera->id, camera->has_changed);
}

static void check(void *context, const char *id)
{
    struct run *run = context;
    struct camera *camera = table_get(&run->cameras, id);

    if (!camera || (camera->is_described && !passes_filters(run, camera)))
        poller_checked(run->poller, id, false);
    else
        camera_check(camera, run->host->tools->http, on_checked, run);
}

/* Multicast gets lost, so a known camera that was not heard is asked directly. */
static void end_listening(void *context)
{
    struct run *run = context;

    multicast_free(STEAL(run->multicast));
    TABLE_FOREACH(entry, &run->cameras) {
        struct camera *camera = table_value(entry);

        if (camera->was_heard || camera->fetch)
            continue;

        /* If its URL was heard, another camera has its address, or its scopes have changed. */
        if (camera->is_alive && passes_filters(run, camera) &&
            !strmap_get(&run->heard, camera->url)) {
            poller_add(run->poller, camera->id, true);
        } else {
            camera_free(table_remove(&run->cameras, camera->id));
            poller_changed(run->poller);
        }
    }
    strmap_done(&run->heard);
    poller_hold(run->poller, false);
}

static void begin_round(void *context)
{
    struct run *run = context;
    cleanup_error struct error err = { 0 };

    TABLE_FOREACH(entry, &run->cameras)
        ((struct camera *)table_value(entry))->was_heard = false;

    run->multicast = multicast_probe(run->host->tools->loop, on_match, run, &err);
    if (!text_equal(run->multicast_problem, err.message))
        poller_changed(run->poller);
    text_replace(&run->multicast_problem, err.message);

    poller_hold(run->poller, true);
    timer_start(run->listening, run->multicast ? run->listen_ms : 0);
}

static void add_device(const struct camera *camera, struct device_list *devices)
{
    struct device *device = device_list_add(devices, camera->id);

    device->shared = true;
    strmap_set(&device->properties, "ONVIF_DEVICE_SERVICE_URL", camera->url);
    strmap_set(&device->properties, "ONVIF_DEVICE_UUID", camera->uuid);
    if (camera->ip_address)
        strmap_set(&device->properties, "ONVIF_DEVICE_IP_ADDRESS", camera->ip_address);
    if (camera->mac_address)
        strmap_set(&device->properties, "ONVIF_DEVICE_MAC_ADDRESS", camera->mac_address);
}

static void collect(void *context, struct finding *finding)
{
    const struct run *run = context;
    const struct camera *example = NULL;
    size_t troubled = 0;

    TABLE_FOREACH(entry, &run->cameras) {
        const struct camera *camera = table_value(entry);

        if (camera->is_alive && passes_filters(run, camera))
            add_device(camera, &finding->devices);
        troubled += camera->problem ? 1 : 0;
        if (camera->problem && (!example || strcmp(camera->id, example->id) < 0))
            example = camera;
    }

    if (example) {
        cleanup_free char *url = text_printable(example->url, MAX_SHOWN_BYTES);
        cleanup_free char *others =
            troubled > 1 ? xasprintf(" (and %zu more)", troubled - 1) : xstrdup("");

        strlist_addf(&finding->notes, "trouble with the camera at %s%s: %s", url, others,
                     example->problem);
    }
    if (run->multicast_problem && finding->devices.count == 0)
        finding->failure = run->multicast_problem;
    else if (run->multicast_problem)
        strlist_add(&finding->notes, run->multicast_problem);
}

static void free_camera(void *camera)
{
    camera_free(camera);
}

static void stop(void *context)
{
    struct run *run = context;

    table_done(&run->cameras, free_camera);
    multicast_free(run->multicast);
    timer_free(run->listening);
    poller_free(run->poller);
    filter_done(&run->ip_addresses);
    filter_done(&run->mac_addresses);
    filter_done(&run->scopes);
    filter_done(&run->uuids);
    logins_done(&run->logins);
    strmap_done(&run->heard);
    free(run->multicast_problem);
    free(run);
}

static void *start(const struct handler_host *host, const struct json *details,
                   struct strlist *notes, struct error *err)
{
    static const char *const keys[] = {
        "ipAddresses", "macAddresses", "scopes", "uuids", "discoveryTimeoutSeconds", NULL
    };
    struct run *run = NEW(struct run);
    int64_t listen_seconds = 1;

    if (filter_read(details, "ipAddresses", true, &run->ip_addresses, notes, err) < 0 ||
        filter_read(details, "macAddresses", true, &run->mac_addresses, notes, err) < 0 ||
        filter_read(details, "scopes", false, &run->scopes, notes, err) < 0 ||
        filter_read(details, "uuids", true, &run->uuids, notes, err) < 0 ||
        details_number(details, "discoveryTimeoutSeconds", MAX_LISTEN_SECONDS, &listen_seconds,
                       err) < 0) {
        stop(run);
        return NULL;
    }

    details_note_unknown_keys(details, keys, notes);
    logins_read(host->properties, &run->logins, notes);
    run->host = host;
    run->listen_ms = listen_seconds * SECOND_MS;
    run->listening = timer_new(host->tools->loop, end_listening, run);
    run->poller = poller_new(&(struct poller_options){ host, begin_round, check, collect, run });
    return run;
}

const struct handler onvif_handler = {
    .name = "onvif",
    .start = start,
    .stop = stop,
};
