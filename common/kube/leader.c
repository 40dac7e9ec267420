#include "common/kube/leader.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/base/backoff.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "common/json/writer.h"
#include "common/kube/object.h"

static const struct resource leases = {
    .api_version = "coordination.k8s.io/v1",
    .kind = "Lease",
    .plural = "leases",
};

struct leader {
    struct kube_client *client;
    char *namespace;
    char *name;
    char *identity;
    int64_t lease_ms;
    void (*changed)(void *context);
    void *context;

    struct json *lease; /* as last seen; NULL if there is none */
    int64_t lease_changed_ms;
    bool lease_is_current; /* it is the reply to our last write, so a read can be skipped */
    int64_t sent_ms;
    int64_t leads_until_ms;
    bool announced;
    char *logged_problem;

    struct kube_call *call;
    struct timer *next_round;
    struct timer *deadline;
    void (*resigned)(void *context);
    void *resigned_context;
};

/* client-go's proportions: 15 s, 10 s and 2 s. The gap between the first two is the time that a
 * failing leader's last writes have to land before a successor starts. */
static int64_t renew_deadline_ms(const struct leader *leader)
{
    return leader->lease_ms * 2 / 3;
}

static int64_t retry_period_ms(const struct leader *leader)
{
    return leader->lease_ms * 2 / 15;
}

static const char *holder(const struct leader *leader)
{
    return text_or(json_text_at(leader->lease, "spec", "holderIdentity"), "");
}

static bool is_ours(const struct leader *leader)
{
    return text_equal(holder(leader), leader->identity);
}

bool leader_is_leading(const struct leader *leader)
{
    return clock_steady_ms() < leader->leads_until_ms;
}

static void announce(void *context)
{
    struct leader *leader = context;
    bool leading = leader_is_leading(leader);

    timer_start(leader->deadline, leading ? leader->leads_until_ms - clock_steady_ms() : NEVER_MS);
    if (leading == leader->announced)
        return;

    leader->announced = leading;
    if (leading)
        log_info("became the leader", "identity", leader->identity);
    else
        log_warn("no longer the leader; standing by", "identity", leader->identity);
    leader->changed(leader->context);
}

static void send_request(struct leader *leader, enum kube_verb verb, const struct json *body,
                         void (*done)(void *, const struct kube_reply *))
{
    cleanup_free char *path =
        resource_path(&leases, leader->namespace, verb == KUBE_CREATE ? NULL : leader->name);
    struct kube_request request = {
        .verb = verb,
        .path = path,
        .body = body,
        .urgent = true,
        .timeout_ms = MAX(renew_deadline_ms(leader) / 2, SECOND_MS),
        .done = done,
        .context = leader,
    };

    leader->sent_ms = clock_steady_ms();
    leader->call = kube_send(leader->client, &request);
}

static void observe(struct leader *leader, const struct json *lease)
{
    cleanup_free char *before = json_fingerprint(json_get(leader->lease, "spec"));
    cleanup_free char *after = json_fingerprint(json_get(lease, "spec"));
    cleanup_free char *previous_holder = xstrdup(holder(leader));

    if (!text_equal(before, after))
        leader->lease_changed_ms = clock_steady_ms();
    json_free(leader->lease);
    leader->lease = json_copy(lease);

    if (!is_ours(leader) && holder(leader)[0] && !text_equal(holder(leader), previous_holder))
        log_info("another controller leads", "leader", holder(leader));
}

static void end_round(struct leader *leader, const struct kube_reply *reply)
{
    int64_t period_ms = retry_period_ms(leader);

    if (kube_failure_is_notable(reply) && log_is_news(&leader->logged_problem, reply->message))
        log_warn("leader election failed; retrying", "lease", leader->name, "error",
                 reply->message);

    timer_start(leader->next_round, is_ours(leader) ? period_ms : jittered_ms(2 * period_ms));
    announce(leader);
}

static void on_written(void *context, const struct kube_reply *reply)
{
    struct leader *leader = context;

    leader->call = NULL;
    leader->lease_is_current = kube_succeeded(reply);
    if (kube_succeeded(reply)) {
        /* If the term ran out meanwhile, observers must hear that before the new one begins. */
        announce(leader);
        observe(leader, reply->body);
        leader->leads_until_ms = leader->sent_ms + renew_deadline_ms(leader);
        log_is_news(&leader->logged_problem, NULL);
    }
    end_round(leader, reply);
}

static void claim(struct leader *leader, enum kube_verb verb)
{
    cleanup_json struct json *lease = verb == KUBE_UPDATE
                                          ? json_copy(leader->lease)
                                          : manifest_new(&leases, leader->namespace, leader->name);
    struct json *spec = json_ensure(lease, "spec", JSON_OBJECT);
    cleanup_free char *now = timestamp_format_micro(clock_wall_ms());

    if (spec && (verb == KUBE_CREATE || !is_ours(leader))) {
        json_set_string(spec, "holderIdentity", leader->identity);
        json_set_string(spec, "acquireTime", now);
        json_set_int(spec, "leaseTransitions",
                     json_int(json_get(spec, "leaseTransitions"), -1) + 1);
    }
    if (spec) {
        json_set_string(spec, "renewTime", now);
        json_set_int(spec, "leaseDurationSeconds",
                     round_up_to_second(leader->lease_ms) / SECOND_MS);
    }
    send_request(leader, verb, lease, on_written);
}

static bool is_held_by_another(const struct leader *leader)
{
    int64_t seconds = json_int(json_at(leader->lease, "spec", "leaseDurationSeconds"), 0);

    return holder(leader)[0] != '\0' && !is_ours(leader) &&
           (clock_steady_ms() - leader->lease_changed_ms) / SECOND_MS < seconds;
}

static void on_read(void *context, const struct kube_reply *reply)
{
    struct leader *leader = context;

    leader->call = NULL;
    if (kube_succeeded(reply))
        observe(leader, reply->body);

    if (!kube_succeeded(reply) && reply->status != KUBE_NOT_FOUND) {
        end_round(leader, reply);
    } else if (is_held_by_another(leader)) {
        /* Also when the Lease was deleted: its holder leads on until it notices. */
        leader->leads_until_ms = 0;
        end_round(leader, &(struct kube_reply){ .status = KUBE_CONFLICT });
    } else {
        claim(leader, kube_succeeded(reply) ? KUBE_UPDATE : KUBE_CREATE);
    }
}

static void start_round(void *context)
{
    struct leader *leader = context;

    if (leader->lease_is_current)
        claim(leader, KUBE_UPDATE);
    else
        send_request(leader, KUBE_GET, NULL, on_read);
}

struct leader *leader_new(struct kube_client *client, const struct leader_options *options)
{
    struct leader *leader = NEW(struct leader);

    leader->client = client;
    leader->namespace = xstrdup(options->namespace);
    leader->name = xstrdup(options->name);
    leader->identity = xstrdup(options->identity);
    leader->lease_ms = options->lease_ms;
    leader->changed = options->changed;
    leader->context = options->context;
    leader->next_round = timer_new(kube_client_loop(client), start_round, leader);
    leader->deadline = timer_new(kube_client_loop(client), announce, leader);
    timer_start(leader->next_round, 0);
    return leader;
}

void leader_free(struct leader *leader)
{
    if (!leader)
        return;

    kube_cancel(leader->call);
    timer_free(leader->next_round);
    timer_free(leader->deadline);
    json_free(leader->lease);
    free(leader->namespace);
    free(leader->name);
    free(leader->identity);
    free(leader->logged_problem);
    free(leader);
}

static void on_released(void *context, const struct kube_reply *reply)
{
    struct leader *leader = context;

    leader->call = NULL;
    leader->resigned(leader->resigned_context);
}

/* The Lease is read first, because a renewal may have been on its way. */
static void on_read_for_release(void *context, const struct kube_reply *reply)
{
    struct leader *leader = context;

    if (kube_succeeded(reply))
        observe(leader, reply->body);
    if (!kube_succeeded(reply) || !is_ours(leader)) {
        on_released(leader, reply);
        return;
    }

    struct json *spec = json_get(leader->lease, "spec");
    json_set_string(spec, "holderIdentity", "");
    json_set_int(spec, "leaseDurationSeconds", 1);
    send_request(leader, KUBE_UPDATE, leader->lease, on_released);
}

void leader_resign(struct leader *leader, void (*resigned)(void *context), void *context)
{
    kube_cancel(STEAL(leader->call));
    timer_stop(leader->next_round);
    timer_stop(leader->deadline);
    leader->leads_until_ms = 0;
    leader->resigned = resigned;
    leader->resigned_context = context;
    send_request(leader, KUBE_GET, NULL, on_read_for_release);
}
