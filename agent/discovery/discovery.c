#include "agent/discovery/discovery.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "agent/discovery/launch.h"
#include "common/base/duration.h"
#include "common/base/log.h"
#include "common/base/metrics.h"
#include "common/base/text.h"
#include "common/base/timer.h"

#define MAX_PROPERTY_BYTES ((size_t)64 << 10)
#define MAX_ID_BYTES_SHOWN 100

static struct metric results_metric = {
    "akri_discovery_response_result",
    "Answers of discovery handlers: Success or Fail (a counter).",
    METRIC_UNTYPED,
    { "discovery_handler_name", "result" },
};
static struct metric response_time_metric = {
    "akri_discovery_response_time",
    "Seconds from the start or edit of a Configuration to its handler's first answer.",
    METRIC_HISTOGRAM,
    { "configuration" },
    (const double[]){ 0.25, 0.5, 1, 1.5, 2, 3, 5, 10, 60, INFINITY },
};

struct discovery {
    const struct discovery_tools *tools;
    struct discovery_listener listener;
    char *key;
    int64_t generation;

    struct launch *wanted; /* NULL while it is blocked, or awaits its properties */
    bool wanted_is_good;
    struct launch *last_good; /* NULL once the wanted one is good */
    const char *block_reason;
    char *block_cause;
    bool handlers_changed;

    struct timer *restart;
    struct timer *patience;
    int64_t asked_ms;
    bool is_answered; /* since the last restart that an edit caused */

    char *handler_name;
    struct discovery_status status; /* without a reason until the first answer */
};

static struct discovery *discovery_of(const struct handler_host *host)
{
    return ((const struct launch *)host)->owner;
}

static bool is_wanted(const struct handler_host *host)
{
    return (const struct launch *)host == discovery_of(host)->wanted;
}

static void log_and_count(const struct discovery *discovery, const char *reason, const char *cause)
{
    const struct discovery_status *status = &discovery->status;
    const char *key = discovery->key;

    if (cause && !text_equal(cause, status->cause))
        log_warn("discovery fails", "configuration", key, "reason", reason, "cause", cause);
    else if (!cause && !text_equal(reason, status->reason))
        log_info("discovering", "configuration", key, "handler", discovery->handler_name);

    metric_add(&results_metric, 1, discovery->handler_name, cause ? "Fail" : "Success");
    if (!discovery->is_answered)
        metric_observe_since(&response_time_metric, discovery->asked_ms, basename(key));
}

static void answer(struct discovery *discovery, const char *reason, const char *cause)
{
    struct discovery_status *status = &discovery->status;

    if (!discovery->tools->settings->is_dry_run)
        log_and_count(discovery, reason, cause);

    timer_stop(discovery->patience);
    discovery->is_answered = true;
    status->generation = discovery->generation;
    status->reason = reason;
    text_replace(&status->cause, cause);
    discovery->listener.status_changed(discovery->listener.context);
}

/* With no cause, a look has only just begun. */
static void doubt_all(const struct discovery *discovery, const char *cause)
{
    cleanup_finding struct finding finding = { .is_partial = !cause };

    if (cause)
        finding_doubt_rest(&finding, cause);
    discovery->listener.found(discovery->listener.context, &finding);
}

static void fail(struct discovery *discovery, const char *reason, const char *cause)
{
    search_done(&discovery->status.search);
    text_replace(&discovery->status.blindness, NULL);
    strlist_done(&discovery->status.notes);
    if (discovery->last_good)
        strlist_add(&discovery->status.notes,
                    "discovery goes on with the last settings that worked");
    answer(discovery, reason, cause);

    if (discovery->last_good)
        launch_start(discovery->last_good);
    else
        doubt_all(discovery, cause);
}

static void on_failed(const struct handler_host *host, const char *reason, const char *cause)
{
    cleanup_free char *fit_to_show = xstrdup(cause);

    properties_hide(host->properties, &fit_to_show);
    if (is_wanted(host))
        fail(discovery_of(host), reason, fit_to_show);
    else
        doubt_all(discovery_of(host), fit_to_show);
}

static bool is_known(const struct handler_host *host, const char *id, bool shared)
{
    const struct discovery_listener *listener = &discovery_of(host)->listener;

    return listener->is_known && listener->is_known(listener->context, id, shared);
}

static void list_known(const struct handler_host *host, struct strlist *ret)
{
    const struct discovery_listener *listener = &discovery_of(host)->listener;

    if (listener->list_known)
        listener->list_known(listener->context, ret);
}

static size_t property_bytes(const struct device *device)
{
    size_t bytes = 0;

    for (size_t i = 0; i < device->properties.count; i++)
        bytes +=
            strlen(device->properties.entries[i].key) + strlen(device->properties.entries[i].value);
    return bytes;
}

static void leave_out_oversized(struct finding *finding)
{
    static const char cause[] = "its properties pass the limit of 64 KiB";
    struct device_list *devices = &finding->devices;

    for (size_t i = devices->count; i > 0; i--) {
        struct device *device = &devices->items[i - 1];

        if (property_bytes(device) <= MAX_PROPERTY_BYTES)
            continue;

        cleanup_free char *id = text_printable(device->id, MAX_ID_BYTES_SHOWN);
        strlist_addf(&finding->notes, "device \"%s\" is left out: %s", id, cause);
        finding_cannot_tell(finding, device->id, device->shared, cause);
        device_done(device);
        ARRAY_REMOVE(devices->items, devices->count, i - 1);
    }
}

static void succeed(struct discovery *discovery, const struct finding *finding)
{
    struct strlist *notes = &discovery->status.notes;

    discovery->wanted_is_good = true;
    launch_free(STEAL(discovery->last_good));

    strlist_done(notes);
    strlist_add_all(notes, &discovery->wanted->details_notes);
    strlist_add_all(notes, &finding->notes);

    search_copy(&finding->search, &discovery->status.search);
    discovery->status.search.state = finding->is_partial ? SEARCH_RUNNING : SEARCH_DONE;
    text_replace(&discovery->status.blindness, finding->is_blind ? finding->doubt : NULL);
    answer(discovery, REASON_HANDLER_STARTED, NULL);
}

static void on_found(const struct handler_host *host, struct finding *finding)
{
    struct discovery *discovery = discovery_of(host);

    if (finding->devices.count > MAX_DEVICES) {
        cleanup_free char *cause =
            xasprintf("it finds more devices than the limit of %d per node", MAX_DEVICES);
        on_failed(host, REASON_DISCOVERY_FAILED, cause);
        return;
    }

    leave_out_oversized(finding);
    finding_hide_secrets(finding, host->properties);
    if (!finding->rest_cause)
        finding->rest_cause =
            xasprintf("handler %s no longer lists it", ((const struct launch *)host)->handler_name);
    if (is_wanted(host))
        succeed(discovery, finding);
    discovery->listener.found(discovery->listener.context, finding);
}

static void lose_patience(void *context)
{
    struct discovery *discovery = context;
    cleanup_free char *patience = duration_format(discovery->tools->settings->patience_ms);
    cleanup_free char *cause = xasprintf("the handler has given no result within %s", patience);

    fail(discovery, REASON_DISCOVERY_FAILED, cause);
}

static void restart(void *context)
{
    struct discovery *discovery = context;

    if (discovery->handlers_changed && discovery->wanted)
        launch_stop(discovery->wanted);
    if (discovery->handlers_changed && discovery->last_good)
        launch_stop(discovery->last_good);
    discovery->handlers_changed = false;

    if (discovery->block_cause) {
        fail(discovery, discovery->block_reason, discovery->block_cause);
    } else if (discovery->wanted) {
        launch_start(discovery->wanted);
    } else {
        log_debug("waiting for discovery properties", "configuration", discovery->key);
        if (discovery->last_good)
            launch_start(discovery->last_good);
    }

    if (!discovery->wanted || !discovery->wanted->run)
        return;

    /* Two runs could be in each other's way, as with a fixed port. */
    if (discovery->last_good)
        launch_stop(discovery->last_good);
    doubt_all(discovery, NULL);
}

static void restart_soon(struct discovery *discovery)
{
    discovery->is_answered = false;
    discovery->asked_ms = clock_steady_ms();
    timer_start_by(discovery->patience, discovery->tools->settings->patience_ms);
    timer_start(discovery->restart, 0);
}

static bool uses_handler(const struct launch *launch, const char *name)
{
    return launch && text_equal(launch->handler_name, name);
}

void discovery_handlers_changed(struct discovery *discovery, const char *name)
{
    if (!uses_handler(discovery->wanted, name) && !uses_handler(discovery->last_good, name))
        return;

    discovery->handlers_changed = true;
    restart_soon(discovery);
}

struct discovery *discovery_new(const struct discovery_tools *tools, const char *key,
                                const struct discovery_listener *listener)
{
    struct discovery *discovery = NEW(struct discovery);

    discovery->tools = tools;
    discovery->listener = *listener;
    discovery->key = xstrdup(key);
    discovery->restart = timer_new(tools->loop, restart, discovery);
    discovery->patience = timer_new(tools->loop, lose_patience, discovery);
    return discovery;
}

void discovery_free(struct discovery *discovery)
{
    if (!discovery)
        return;

    launch_free(discovery->wanted);
    launch_free(discovery->last_good);
    timer_free(discovery->restart);
    timer_free(discovery->patience);
    strlist_done(&discovery->status.notes);
    search_done(&discovery->status.search);
    properties_done(&discovery->status.properties);
    free(discovery->status.blindness);
    free(discovery->status.cause);
    free(discovery->handler_name);
    free(discovery->block_cause);
    free(discovery->key);
    free(discovery);
}

static bool is_configured_so(const struct discovery *discovery,
                             const struct discovery_request *request)
{
    const struct launch *wanted = discovery->wanted;

    if (!text_equal(discovery->handler_name, request->handler_name) ||
        !text_equal(discovery->block_cause, request->block_cause))
        return false;
    if (request->block_cause || !request->properties)
        return !wanted;
    return wanted && text_equal(wanted->details, request->details) &&
           properties_equal(&wanted->properties, request->properties);
}

void discovery_configure(struct discovery *discovery, const struct discovery_request *request)
{
    const struct handler_host host = {
        discovery->tools, NULL, on_found, on_failed, is_known, list_known,
    };

    discovery->generation = request->generation;
    if (is_configured_so(discovery, request)) {
        if (discovery->is_answered)
            discovery->status.generation = request->generation;
        return;
    }

    if (discovery->wanted_is_good)
        discovery->last_good = STEAL(discovery->wanted);
    launch_free(STEAL(discovery->wanted));
    discovery->wanted_is_good = false;

    if (request->blocks_last_good)
        launch_free(STEAL(discovery->last_good));
    if (!request->block_cause && request->properties)
        discovery->wanted = launch_new(&host, discovery, request->handler_name, request->details,
                                       request->properties);

    if (request->properties)
        properties_copy(request->properties, &discovery->status.properties);
    text_replace(&discovery->handler_name, request->handler_name);
    text_replace(&discovery->block_cause, request->block_cause);
    discovery->block_reason = request->block_reason;
    restart_soon(discovery);
}

const struct discovery_status *discovery_status(const struct discovery *discovery)
{
    return discovery->status.reason ? &discovery->status : NULL;
}

void discovery_forget_metrics(const char *name)
{
    metric_forget(&response_time_metric, name);
}
