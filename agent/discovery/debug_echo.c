#include "agent/discovery/debug_echo.h"

#include <stdlib.h>
#include <string.h>

#include "agent/discovery/details.h"
#include "common/base/file.h"
#include "common/base/path_watch.h"
#include "common/base/timer.h"

#define OFFLINE "OFFLINE"

struct run {
    const struct handler_host *host;
    struct strlist descriptions;
    struct timer *retry;
    struct path_watch *watch;
};

static const char *why_disabled(const struct discovery_settings *settings)
{
    return settings->debug_echo_enabled ? NULL : "start the agent with --enable-debug-echo";
}

static void look(void *context)
{
    const struct run *run = context;
    const struct discovery_settings *settings = run->host->tools->settings;
    cleanup_finding struct finding finding = { 0 };
    cleanup_buffer struct buffer content = { 0 };
    cleanup_error struct error err = { 0 };

    if (file_read(settings->debug_echo_file, &content, &err) < 0 &&
        file_exists(settings->debug_echo_file)) {
        timer_start(run->retry, settings->interval_ms);
        run->host->failed(run->host, REASON_DISCOVERY_FAILED, err.message);
        return;
    }

    /* A list past the limit is a bad edit whatever the file says, and must be refused as one. */
    bool is_offline = run->descriptions.count <= MAX_DEVICES &&
                      memmem(buffer_text(&content), content.length, OFFLINE, strlen(OFFLINE));
    for (size_t i = 0; i < run->descriptions.count; i++) {
        const char *description = run->descriptions.items[i];

        if (is_offline) {
            finding_not_seen(&finding, description, settings->debug_echo_shared,
                             "the --debug-echo-file says " OFFLINE);
            continue;
        }

        struct device *device = device_list_add(&finding.devices, description);
        device->shared = settings->debug_echo_shared;
        strmap_set(&device->properties, "DEBUG_ECHO_DESCRIPTION", description);
    }
    run->host->found(run->host, &finding);
}

static void watch_and_look(void *context)
{
    struct run *run = context;
    cleanup_error struct error err = { 0 };

    if (!run->watch)
        run->watch = path_watch_new(run->host->tools->loop,
                                    run->host->tools->settings->debug_echo_file, look, run, &err);
    if (run->watch) {
        look(run);
        return;
    }
    timer_start(run->retry, run->host->tools->settings->interval_ms);
    run->host->failed(run->host, REASON_DISCOVERY_FAILED, err.message);
}

static void *start(const struct handler_host *host, const struct json *details,
                   struct strlist *notes, struct error *err)
{
    const struct json *descriptions = NULL;

    if (details_text_list(details, "descriptions", &descriptions, err) < 0)
        return NULL;
    details_note_unknown_keys(details, (const char *const[]){ "descriptions", NULL }, notes);

    struct run *run = NEW(struct run);
    run->host = host;
    json_to_strlist(descriptions, &run->descriptions);
    run->retry = timer_new(host->tools->loop, watch_and_look, run);
    timer_start(run->retry, 0);
    return run;
}

static void stop(void *context)
{
    struct run *run = context;

    path_watch_free(run->watch);
    timer_free(run->retry);
    strlist_done(&run->descriptions);
    free(run);
}

const struct handler debug_echo_handler = {
    .name = "debugEcho",
    .why_disabled = why_disabled,
    .start = start,
    .stop = stop,
};
