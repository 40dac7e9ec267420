#include "agent/discovery/discovery.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "agent/discovery/details.h"
#include "agent/discovery/external/registry.h"
#include "agent/discovery/external/streams.h"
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
    struct handler_host host; /* first, so that callbacks can get from it to here */
    struct discovery_listener listener;

    char *handler_name;
    char *details;
    const char *block_reason;
    char *block_cause;
    int64_t generation;

    struct properties properties;
    bool awaits_properties;

    void *run;
    void (*stop_run)(void *run);
    struct strlist details_notes;
    struct timer *restart;
    struct timer *patience;
    int64_t asked_ms;
    bool is_answered; /* since the last restart that an edit caused */
    bool has_result;
    bool is_handing_over; /* from a failed external handler to the built-in one */
    struct device_list successors_devices;

    struct discovery_report report; /* without a reason until the first answer */
};

static void answer(struct discovery *discovery, const char *reason, const char *cause)
{
    struct discovery_report *report = &discovery->report;
    const char *key = report->configuration_key;

    if (cause && !text_equal(cause, report->cause))
        log_warn("discovery fails", "configuration", key, "reason", reason, "cause", cause);
    else if (!cause && !text_equal(reason, report->reason))
        log_info("discovering", "configuration", key, "handler", discovery->handler_name);

    metric_add(&results_metric, 1, discovery->handler_name, cause ? "Fail" : "Success");
    if (!discovery->is_answered)
        metric_observe_since(&response_time_metric, discovery->asked_ms, basename(key));

    discovery->is_answered = true;
    report->generation = discovery->generation;
    text_replace(&report->reason, reason);
    text_replace(&report->cause, cause);
    discovery->listener.report_changed(discovery->listener.context);
}

static void begin_waiting(struct discovery *discovery)
{
    timer_start_by(discovery->patience, discovery->host.tools->settings->patience_ms);
}

static void fail(struct discovery *discovery, const char *reason, const char *cause)
{
    begin_waiting(discovery);
    strlist_done(&discovery->report.notes);
    answer(discovery, reason, cause);
}

static void on_failed(const struct handler_host *host, const char *reason, const char *cause)
{
    fail((struct discovery *)host, reason, cause);
}

static bool is_known(const struct handler_host *host, const char *id, bool shared)
{
    const struct discovery_listener *listener = &((const struct discovery *)host)->listener;

    return listener->is_known && listener->is_known(listener->context, id, shared);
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
    struct device_list *devices = &finding->devices;

    for (size_t i = devices->count; i > 0; i--) {
        if (property_bytes(&devices->items[i - 1]) <= MAX_PROPERTY_BYTES)
            continue;

        cleanup_free char *id = text_printable(devices->items[i - 1].id, MAX_ID_BYTES_SHOWN);
        strlist_addf(&finding->notes,
                     "device \"%s\" is left out: its properties pass the limit of 64 KiB", id);
        device_done(&devices->items[i - 1]);
        ARRAY_REMOVE(devices->items, devices->count, i - 1);
    }
}

static void publish(struct discovery *discovery, struct device_list *devices, bool is_partial)
{
    discovery->has_result |= !is_partial;
    discovery->listener.devices_found(discovery->listener.context, devices, is_partial);
}

/* A failed handler's result stands for its full time, even if its successor sees less. */
static void keep_for_hand_over(struct discovery *discovery, struct finding *finding)
{
    device_list_done(&discovery->successors_devices);
    for (size_t i = 0; i < finding->devices.count; i++)
        device_list_add_copy(&discovery->successors_devices, &finding->devices.items[i]);
    finding->is_partial = true;
}

static void on_found(const struct handler_host *host, struct finding *finding)
{
    struct discovery *discovery = (struct discovery *)host;
    struct discovery_report *report = &discovery->report;

    if (finding->devices.count > MAX_DEVICES) {
        cleanup_free char *cause =
            xasprintf("it finds more devices than the limit of %d per node", MAX_DEVICES);
        fail(discovery, REASON_DISCOVERY_FAILED, cause);
        return;
    }

    leave_out_oversized(finding);
    if (discovery->is_handing_over)
        keep_for_hand_over(discovery, finding);
    else
        timer_stop(discovery->patience);

    strlist_done(&report->notes);
    strlist_add_all(&report->notes, &discovery->details_notes);
    strlist_add_all(&report->notes, &finding->notes);
    answer(discovery, REASON_HANDLER_STARTED, NULL);
    publish(discovery, &finding->devices, finding->is_partial);
}

static void lose_patience(void *context)
{
    struct discovery *discovery = context;
    cleanup_device_list struct device_list remaining = discovery->successors_devices;

    discovery->successors_devices = (struct device_list){ 0 };
    discovery->is_handing_over = false;
    if (!discovery->is_answered) {
        cleanup_free char *patience = duration_format(discovery->host.tools->settings->patience_ms);
        cleanup_free char *cause = xasprintf("the handler has given no result within %s", patience);
        answer(discovery, REASON_DISCOVERY_FAILED, cause);
    }
    publish(discovery, &remaining, false);
}

static void stop_handler(struct discovery *discovery)
{
    if (discovery->run)
        discovery->stop_run(STEAL(discovery->run));
    strlist_done(&discovery->details_notes);
    device_list_done(&discovery->successors_devices);
}

static void start_built_in(struct discovery *discovery)
{
    cleanup_error struct error err = { 0 };
    const struct handler *handler =
        handler_find(discovery->handler_name, discovery->host.tools, &err);

    if (!handler) {
        fail(discovery, REASON_HANDLER_NOT_FOUND, err.message);
        return;
    }

    cleanup_json struct json *details = details_parse(discovery->details, &err);
    discovery->stop_run = handler->stop;
    if (details)
        discovery->run = handler->start(&discovery->host, details, &discovery->details_notes, &err);
    if (!discovery->run) {
        error_wrap(&err, "discoveryDetails");
        fail(discovery, REASON_INVALID_DETAILS, err.message);
    }
}

static void restart(void *context)
{
    struct discovery *discovery = context;

    stop_handler(discovery);
    if (discovery->block_cause) {
        fail(discovery, discovery->block_reason, discovery->block_cause);
    } else if (discovery->awaits_properties) {
        log_debug("waiting for discovery properties", "configuration",
                  discovery->report.configuration_key);
    } else if (registry_count(discovery->host.tools->registry, discovery->handler_name) > 0) {
        discovery->run =
            streams_start(&discovery->host, discovery->handler_name, discovery->details);
        discovery->stop_run = streams_stop;
    } else {
        start_built_in(discovery);
    }
}

static void restart_soon(struct discovery *discovery)
{
    discovery->is_answered = false;
    discovery->asked_ms = clock_steady_ms();
    begin_waiting(discovery);
    timer_start(discovery->restart, 0);
}

void discovery_handlers_changed(struct discovery *discovery, const char *name)
{
    if (!text_equal(name, discovery->handler_name))
        return;

    discovery->is_handing_over = timer_is_running(discovery->patience) &&
                                 registry_count(discovery->host.tools->registry, name) == 0;
    restart_soon(discovery);
}

struct discovery *discovery_new(const struct discovery_tools *tools,
                                const struct discovery_listener *listener)
{
    struct discovery *discovery = NEW(struct discovery);

    discovery->host =
        (struct handler_host){ tools, &discovery->properties, on_found, on_failed, is_known };
    discovery->listener = *listener;
    discovery->restart = timer_new(tools->loop, restart, discovery);
    discovery->patience = timer_new(tools->loop, lose_patience, discovery);
    return discovery;
}

void discovery_free(struct discovery *discovery)
{
    if (!discovery)
        return;

    stop_handler(discovery);
    timer_free(discovery->restart);
    timer_free(discovery->patience);
    free(discovery->handler_name);
    free(discovery->details);
    free(discovery->block_cause);
    properties_done(&discovery->properties);
    discovery_report_done(&discovery->report);
    free(discovery);
}

void discovery_configure(struct discovery *discovery, const struct configuration *configuration,
                         const struct properties *properties, struct discovery_block block)
{
    bool same_properties = properties ? !discovery->awaits_properties &&
                                            properties_equal(properties, &discovery->properties)
                                      : discovery->awaits_properties;

    text_replace(&discovery->report.configuration_key, configuration->object.key);
    text_replace(&discovery->report.uid, configuration->object.uid);
    discovery->generation = configuration->object.generation;

    if (text_equal(discovery->handler_name, configuration->handler_name) &&
        text_equal(discovery->details, configuration->discovery_details) &&
        text_equal(discovery->block_cause, block.cause) && same_properties) {
        if (discovery->is_answered)
            discovery->report.generation = discovery->generation;
        return;
    }

    text_replace(&discovery->handler_name, configuration->handler_name);
    text_replace(&discovery->details, configuration->discovery_details);
    text_replace(&discovery->block_cause, block.cause);
    discovery->block_reason = block.reason;
    stop_handler(discovery);
    discovery->awaits_properties = properties == NULL;
    if (properties)
        properties_copy(properties, &discovery->properties);
    restart_soon(discovery);
}

const struct discovery_report *discovery_report(const struct discovery *discovery)
{
    return discovery->report.reason ? &discovery->report : NULL;
}

bool discovery_has_result(const struct discovery *discovery)
{
    return discovery->has_result;
}
