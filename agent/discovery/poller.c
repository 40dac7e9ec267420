#include "agent/discovery/poller.h"

#include <stdlib.h>

#include "common/base/descriptors.h"
#include "common/base/table.h"
#include "common/base/timer.h"
#include "common/kube/workqueue.h"

/* Each check holds a socket and some 50 KB. */
#define CONCURRENT_CHECKS 64

/* Changes that come together are reported together. */
#define REPORT_DELAY_MS 10

/* A target that waits or is being checked. */
struct pending {
    struct workqueue *queue;
    bool is_running;
    bool is_wanted_again;
    bool is_of_first_round;
};

struct poller {
    struct poller_options options;
    struct workqueue *known;
    struct workqueue *unknown;
    struct table pending;      /* by key */
    size_t first_round_checks; /* that are yet to end */
    struct timer *round;
    struct timer *report;
    bool is_held;
    bool is_in_first_round; /* targets that are added belong to it */
    bool has_begun_a_round;
    bool has_finished_a_round;
};

/* A round that may yet break the limit on devices must have no effect before it is refused. */
static bool is_worth_telling_early(const struct poller *poller, const struct finding *finding)
{
    return finding->devices.count + finding->absence_count > 0 &&
           finding->devices.count + poller->first_round_checks <= MAX_DEVICES;
}

static void report(void *context)
{
    struct poller *poller = context;
    const struct handler_host *host = poller->options.host;
    cleanup_finding struct finding finding = { 0 };

    finding.is_partial = !poller->has_finished_a_round;
    poller->options.collect(poller->options.run, &finding);

    /* After a failure, what has not been found again is not yet lost. */
    if (finding.failure) {
        poller->has_begun_a_round = false;
        poller->has_finished_a_round = false;
        host->failed(host, REASON_DISCOVERY_FAILED, finding.failure);
    } else if (!finding.is_partial || is_worth_telling_early(poller, &finding)) {
        host->found(host, &finding);
    }
}

void poller_changed(struct poller *poller)
{
    timer_start_by(poller->report, REPORT_DELAY_MS);
}

/* The end of the first round is news even if it found nothing. */
static void note_progress(struct poller *poller)
{
    if (poller->has_finished_a_round || !poller->has_begun_a_round || poller->is_held ||
        poller->first_round_checks > 0)
        return;

    poller->has_finished_a_round = true;
    poller_changed(poller);
}

static void begin_round(void *context)
{
    struct poller *poller = context;

    timer_start(poller->round, poller->options.host->tools->settings->interval_ms);
    if (poller->is_held)
        return;

    /* Later rounds overtake a slow first one, so that known devices are not kept waiting. */
    poller->is_in_first_round = !poller->has_begun_a_round;
    poller->options.begin_round(poller->options.run);
    poller->is_in_first_round &= poller->is_held;
    poller->has_begun_a_round = true;
    note_progress(poller);
}

static void check(void *context, const char *key)
{
    const struct poller *poller = context;
    struct pending *pending = table_get(&poller->pending, key);

    pending->is_running = true;
    poller->options.check(poller->options.run, key);
}

static struct workqueue *queue_new(struct poller *poller)
{
    struct workqueue_options options = {
        .concurrency = descriptors_for_passing_work(CONCURRENT_CHECKS),
        .work = check,
        .context = poller,
    };
    struct workqueue *queue = workqueue_new(poller->options.host->tools->loop, &options);

    workqueue_set_paused(queue, false);
    return queue;
}

struct poller *poller_new(const struct poller_options *options)
{
    struct poller *poller = NEW(struct poller);
    struct event_base *loop = options->host->tools->loop;

    poller->options = *options;
    poller->known = queue_new(poller);
    poller->unknown = queue_new(poller);
    poller->round = timer_new(loop, begin_round, poller);
    poller->report = timer_new(loop, report, poller);
    timer_start(poller->round, 0);
    return poller;
}

void poller_free(struct poller *poller)
{
    if (!poller)
        return;

    workqueue_free(poller->known);
    workqueue_free(poller->unknown);
    table_done(&poller->pending, free);
    timer_free(poller->round);
    timer_free(poller->report);
    free(poller);
}

void poller_add(struct poller *poller, const char *key, bool is_known)
{
    struct pending *pending = table_get(&poller->pending, key);

    if (pending) {
        pending->is_wanted_again |= pending->is_running;
    } else {
        pending = NEW(struct pending);
        pending->queue = is_known ? poller->known : poller->unknown;
        table_put(&poller->pending, key, pending);
        workqueue_add(pending->queue, key);
    }

    if (poller->is_in_first_round && !pending->is_of_first_round) {
        pending->is_of_first_round = true;
        poller->first_round_checks++;
    }
}

void poller_checked(struct poller *poller, const char *key, bool has_changed)
{
    cleanup_free char *own_key = xstrdup(key);
    cleanup_free struct pending *pending = table_remove(&poller->pending, key);

    poller->first_round_checks -= pending->is_of_first_round ? 1 : 0;
    workqueue_done(pending->queue, key);
    if (pending->is_wanted_again)
        poller_add(poller, own_key, pending->queue == poller->known);

    note_progress(poller);
    if (has_changed)
        poller_changed(poller);
}

void poller_hold(struct poller *poller, bool is_held)
{
    poller->is_held = is_held;
    poller->is_in_first_round &= is_held;
    note_progress(poller);
}
