#include "agent/discovery/mqtt/handler.h"

#include <stdlib.h>
#include <sys/param.h>

#include "agent/discovery/mqtt/connection.h"
#include "agent/discovery/pacer.h"
#include "common/base/backoff.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/base/timer.h"

/* Retained messages come in any order, so none counts before all are in. */
#define FIRST_LOOK_MS SECOND_MS

/* A dry run has no second chance to hear a publisher that retains nothing. */
#define DRY_RUN_LOOK_MS (3 * SECOND_MS)

/* The account may be made at the server later, with no change on our side. */
#define REFUSED_LOGIN_RETRY_MS MINUTE_MS

#define LEAST_JUDGING_GAP_MS 250

struct run {
    const struct handler_host *host;
    struct mqtt_settings settings;
    struct mqtt_trust trust;
    struct publishers publishers;
    struct pacer *pacer;

    struct mqtt_connection *connection; /* NULL between tries */
    struct timer *connecting;
    unsigned failures;

    struct timer *judging;
    int64_t judging_since_ms;
    bool has_looked; /* on this connection */
};

static void report(void *context)
{
    const struct run *run = context;
    cleanup_finding struct finding finding = { 0 };

    if (!run->has_looked)
        return;

    if (run->publishers.is_bridge_offline) {
        cleanup_free char *cause =
            xasprintf("MQTT topic %s says that the bridge is offline", run->settings.bridge_topic);

        run->host->failed(run->host, REASON_DISCOVERY_FAILED, cause);
        return;
    }
    publishers_summarize(&run->publishers, &finding);
    run->host->found(run->host, &finding);
}

static void follow_publishers(struct run *run)
{
    if (!run->has_looked || !run->publishers.has_changed)
        return;

    run->publishers.has_changed = false;
    pacer_changed(run->pacer);
}

static void on_connected(void *context)
{
    struct run *run = context;

    publishers_begin(&run->publishers, clock_steady_ms());
}

static void on_subscribed(void *context)
{
    struct run *run = context;

    timer_start(run->judging,
                run->host->tools->settings->is_dry_run ? DRY_RUN_LOOK_MS : FIRST_LOOK_MS);
}

static void on_heard(void *context, const struct mqtt_message *message)
{
    struct run *run = context;

    publishers_hear(&run->publishers, message, clock_steady_ms());
    follow_publishers(run);
}

static void begin_judging(void *context)
{
    struct run *run = context;

    run->judging_since_ms = clock_steady_ms();
    mqtt_connection_catch_up(run->connection);
}

static void on_caught_up(void *context)
{
    struct run *run = context;
    int64_t next_ms = publishers_judge_silence(&run->publishers, run->judging_since_ms);

    if (next_ms != NEVER_MS)
        timer_start(run->judging, MAX(next_ms - clock_steady_ms(), LEAST_JUDGING_GAP_MS));
    run->has_looked = true;
    run->failures = 0;
    follow_publishers(run);
}

static void on_ended(void *context, const char *cause, bool is_login_refused)
{
    struct run *run = context;
    int64_t longest_ms = run->host->tools->settings->interval_ms;
    int64_t wait_ms = jittered_ms(backoff_ms(SECOND_MS, longest_ms, ++run->failures));
    cleanup_free char *message = xasprintf("the MQTT server at %s: %s", run->settings.url, cause);

    mqtt_connection_free(STEAL(run->connection));
    run->has_looked = false;
    timer_stop(run->judging);
    timer_start(run->connecting, is_login_refused ? REFUSED_LOGIN_RETRY_MS : wait_ms);
    run->host->failed(run->host, REASON_DISCOVERY_FAILED, message);
}

static void connect_to_server(void *context)
{
    struct run *run = context;
    const struct mqtt_settings *settings = &run->settings;
    struct mqtt_listener listener = {
        on_connected, on_subscribed, on_heard, on_caught_up, on_ended, run,
    };
    cleanup_error struct error err = { 0 };

    if (settings->uses_tls && !run->trust.context &&
        mqtt_trust_init(&run->trust, settings->host, settings->authorities, &err) < 0) {
        run->host->failed(run->host, REASON_DISCOVERY_FAILED, err.message);
        return;
    }
    run->connection = mqtt_connection_new(run->host->tools->dialer, settings,
                                          settings->uses_tls ? &run->trust : NULL, &listener);
}

static void stop(void *context)
{
    struct run *run = context;

    mqtt_connection_free(run->connection);
    timer_free(run->connecting);
    timer_free(run->judging);
    pacer_free(run->pacer);
    publishers_done(&run->publishers);
    mqtt_trust_done(&run->trust);
    mqtt_settings_done(&run->settings);
    free(run);
}

static void *start(const struct handler_host *host, const struct json *details,
                   struct strlist *notes, struct error *err)
{
    struct event_base *loop = host->tools->loop;
    struct run *run = NEW(struct run);

    if (mqtt_settings_read(details, host->properties, &run->settings, notes, err) < 0) {
        stop(run);
        return NULL;
    }

    run->host = host;
    run->publishers = (struct publishers){ host, &run->settings };
    run->pacer = pacer_new(loop, report, run);
    run->connecting = timer_new(loop, connect_to_server, run);
    run->judging = timer_new(loop, begin_judging, run);
    timer_start(run->connecting, 0);
    return run;
}

const struct handler mqtt_handler = {
    .name = "mqtt",
    .start = start,
    .stop = stop,
};
