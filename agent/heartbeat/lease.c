#include "agent/heartbeat/lease.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "agent/heartbeat/rivalry.h"
#include "common/base/backoff.h"
#include "common/base/clock.h"
#include "common/base/digest.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "common/model/names.h"
#include "common/model/node.h"

#define FIRST_RETRY_MS 200

/* A burst of changes makes one write, and a flapping device no more than a few a second. */
#define RECORD_DELAY_MS 20
#define RECORD_INTERVAL_MS 250

/* Between renewals while a rival is suspected. */
#define SUSPICIOUS_INTERVAL_MS SECOND_MS

struct lease {
    struct kube_client *client;
    struct lease_options options;
    char *name;
    struct json *owner; /* an ownerReference, or NULL */

    char *writer;  /* this process */
    char *version; /* as we last saw it; NULL if it did not exist */
    bool was_written;
    struct rivalry rivalry;
    char *clash;

    bool was_read;
    struct agent_record inherited;
    struct agent_record described;
    char *written_record;
    bool record_changed_in_flight;
    int64_t sent_ms;
    int64_t fresh_until_ms;
    unsigned failures;
    char *logged_problem;

    struct kube_call *call;
    struct timer *renewal;
    struct timer *record_check;
    void (*stopped)(void *context);
    void *stopped_context;
};

static int64_t renewal_interval_ms(const struct lease *lease)
{
    return lease->options.duration_ms / 4;
}

static char *current_record(struct lease *lease)
{
    struct agent_record record = { .writer = xstrdup(lease->writer) };

    lease->options.describe(lease->options.context, &lease->inherited, &lease->described, &record);
    agent_record_done(&lease->described);
    lease->described = record;
    return agent_record_write(&record);
}

static void send_request(struct lease *lease, enum kube_verb verb, const struct json *body,
                         void (*done)(void *, const struct kube_reply *))
{
    cleanup_free char *path = resource_path(&agent_lease_resource, lease->options.namespace,
                                            verb == KUBE_CREATE ? NULL : lease->name);
    struct kube_request request = {
        .verb = verb,
        .path = path,
        .body = body,
        .urgent = true,
        .timeout_ms = lease->options.request_timeout_ms,
        .done = done,
        .context = lease,
    };

    lease->sent_ms = clock_steady_ms();
    lease->call = kube_send(lease->client, &request);
}

static void write_lease(struct lease *lease, enum kube_verb verb,
                        void (*done)(void *, const struct kube_reply *))
{
    cleanup_json struct json *manifest =
        manifest_new(&agent_lease_resource, lease->options.namespace, lease->name);
    struct json *spec = json_ensure(manifest, "spec", JSON_OBJECT);
    cleanup_free char *now = timestamp_format_micro(clock_wall_ms());

    free(lease->written_record);
    lease->written_record = current_record(lease);
    manifest_set_annotation(manifest, ANNOTATION_AGENT_RECORD, lease->written_record);
    manifest_add_owner(manifest, json_copy(lease->owner));

    /* A conflict is how a rival shows. */
    if (verb == KUBE_MERGE_PATCH && !lease->stopped)
        json_set_string(json_get(manifest, "metadata"), "resourceVersion", lease->version);
    json_set_string(spec, "holderIdentity", lease->options.node);
    json_set_string(spec, "renewTime", now);
    json_set_int(spec, "leaseDurationSeconds",
                 round_up_to_second(lease->options.duration_ms) / SECOND_MS);
    send_request(lease, verb, manifest, done);
}

static void retry(struct lease *lease, const struct kube_reply *reply)
{
    if (kube_failure_is_notable(reply) && log_is_news(&lease->logged_problem, reply->message))
        log_warn("cannot renew the Lease; retrying", "lease", lease->name, "error", reply->message);

    lease->failures++;
    timer_start(lease->renewal, jittered_ms(backoff_ms(FIRST_RETRY_MS, renewal_interval_ms(lease),
                                                       lease->failures)));
}

static void review_clash(struct lease *lease)
{
    rivalry_age(&lease->rivalry, lease->options.duration_ms, clock_steady_ms());

    const char *rival = rivalry_rival(&lease->rivalry);
    cleanup_free char *clash = NULL;

    /* In the same words on both, since they take turns to write them. */
    if (rival) {
        bool is_first = strcmp(lease->writer, rival) < 0;

        clash = xasprintf("two agents have the node name %s: %s and %s; stop one, or give each its "
                          "own --node-name",
                          lease->options.node, is_first ? lease->writer : rival,
                          is_first ? rival : lease->writer);
    }
    if (!log_is_news(&lease->clash, clash))
        return;

    if (clash)
        log_warn("reporting no more", "cause", clash);
    lease->options.standing_changed(lease->options.context);
}

static int64_t next_renewal_ms(const struct lease *lease)
{
    if (rivalry_is_suspected(&lease->rivalry))
        return lease->sent_ms + MIN(SUSPICIOUS_INTERVAL_MS, renewal_interval_ms(lease));
    return lease->sent_ms + renewal_interval_ms(lease);
}

static void on_written(void *context, const struct kube_reply *reply)
{
    struct lease *lease = context;

    lease->call = NULL;
    if (lease->stopped) {
        lease->stopped(lease->stopped_context);
        return;
    }
    if (!kube_succeeded(reply)) {
        retry(lease, reply);
        return;
    }

    bool was_fresh = lease_is_fresh(lease);
    if (!was_fresh)
        log_info("registered", "lease", lease->name, "namespace", lease->options.namespace);
    log_is_news(&lease->logged_problem, NULL);
    lease->failures = 0;
    lease->fresh_until_ms = lease->sent_ms + lease->options.duration_ms;
    lease->was_written = true;
    text_replace(&lease->version, json_text_at(reply->body, "metadata", "resourceVersion"));
    review_clash(lease);
    timer_start(lease->renewal, next_renewal_ms(lease) - clock_steady_ms());

    if (lease->record_changed_in_flight)
        lease_record_changed(lease);
    lease->record_changed_in_flight = false;
    if (!was_fresh)
        lease->options.standing_changed(lease->options.context);
}

static void on_read(void *context, const struct kube_reply *reply);

static void on_patched(void *context, const struct kube_reply *reply)
{
    struct lease *lease = context;

    if (reply->status == KUBE_NOT_FOUND && lease->owner)
        write_lease(lease, KUBE_CREATE, on_written);
    else if (reply->status == KUBE_CONFLICT)
        send_request(lease, KUBE_GET, NULL, on_read);
    else
        on_written(lease, reply);
}

static void note_writer(struct lease *lease, const char *record_text)
{
    CLEANUP(agent_record_done) struct agent_record record = { 0 };

    agent_record_parse(record_text, &record);
    if (record.version && !text_equal(record.writer, lease->writer))
        rivalry_strike(&lease->rivalry, text_or(record.writer, "one of an earlier release"),
                       clock_steady_ms());
    review_clash(lease);
}

static void on_read(void *context, const struct kube_reply *reply)
{
    struct lease *lease = context;

    lease->call = NULL;
    if (!kube_succeeded(reply) && !kube_object_is_gone(reply)) {
        retry(lease, reply);
        return;
    }

    const char *text =
        json_text_at(reply->body, "metadata", "annotations", ANNOTATION_AGENT_RECORD);
    const char *version = json_text_at(reply->body, "metadata", "resourceVersion");

    /* No other writer explains that conflict, so asking again at once would never end. */
    if (lease->was_read && version && text_equal(version, lease->version)) {
        retry(lease, &kube_write_was_dropped);
        return;
    }

    if (!lease->was_read)
        agent_record_parse(text, &lease->inherited);
    else if (lease->was_written && text)
        note_writer(lease, text);

    lease->was_read = true;
    text_replace(&lease->version, version);
    timer_start(lease->renewal, 0);
}

static void renew(void *context)
{
    struct lease *lease = context;

    if (lease->call || !lease->owner || lease->stopped)
        return;

    if (lease->was_read)
        write_lease(lease, KUBE_MERGE_PATCH, on_patched);
    else
        send_request(lease, KUBE_GET, NULL, on_read);
}

static void check_record(void *context)
{
    struct lease *lease = context;

    /* The first write and a retry carry the newest record anyway. */
    if (!lease->was_read || lease->call || lease->failures > 0) {
        lease->record_changed_in_flight = true;
        return;
    }

    cleanup_free char *record = current_record(lease);
    if (!text_equal(record, lease->written_record))
        renew(lease);
}

struct lease *lease_new(struct kube_client *client, const struct lease_options *options)
{
    struct lease *lease = NEW(struct lease);
    cleanup_free char *run = random_hex(3);

    lease->writer = xasprintf("the one on host %s (run %s)", options->host, run);
    lease->client = client;
    lease->options = *options;
    lease->name = name_of_agent_lease(options->node);
    lease->renewal = timer_new(kube_client_loop(client), renew, lease);
    lease->record_check = timer_new(kube_client_loop(client), check_record, lease);
    return lease;
}

void lease_free(struct lease *lease)
{
    if (!lease)
        return;

    kube_cancel(lease->call);
    timer_free(lease->renewal);
    timer_free(lease->record_check);
    agent_record_done(&lease->inherited);
    agent_record_done(&lease->described);
    json_free(lease->owner);
    free(lease->written_record);
    free(lease->logged_problem);
    free(lease->name);
    free(lease->writer);
    free(lease->version);
    free(lease->clash);
    rivalry_done(&lease->rivalry);
    free(lease);
}

void lease_set_owner(struct lease *lease, const struct object *node)
{
    if (text_equal(json_text_at(lease->owner, "uid"), node ? node->uid : NULL))
        return;

    /* The old Lease goes with the old Node. */
    json_free(lease->owner);
    lease->owner = node ? owner_reference_new(&node_resource, node) : NULL;
    lease->fresh_until_ms = 0;
    timer_start(lease->renewal, 0);
}

void lease_record_changed(struct lease *lease)
{
    int64_t wait_ms = lease->sent_ms + RECORD_INTERVAL_MS - clock_steady_ms();

    timer_start_by(lease->record_check, MAX(wait_ms, RECORD_DELAY_MS));
}

bool lease_is_fresh(const struct lease *lease)
{
    return clock_steady_ms() < lease->fresh_until_ms;
}

const char *lease_clash(const struct lease *lease)
{
    return lease->clash;
}

void lease_look_for_rival(struct lease *lease)
{
    if (lease->failures == 0 && !lease->clash)
        timer_start_by(lease->renewal, lease->sent_ms + SUSPICIOUS_INTERVAL_MS - clock_steady_ms());
}

void lease_stop(struct lease *lease, void (*stopped)(void *context), void *context)
{
    kube_cancel(STEAL(lease->call));
    lease->stopped = stopped;
    lease->stopped_context = context;

    if (lease->owner && lease->was_read)
        write_lease(lease, KUBE_MERGE_PATCH, on_written);
    else
        stopped(context);
}
