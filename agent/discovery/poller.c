#include "agent/discovery/poller.h"

#include <stdlib.h>

#include "common/base/timer.h"
#include "common/kube/workqueue.h"

/* Each check holds a socket and some 50 KB. */
#define CONCURRENT_CHECKS 64

/* Changes that come together are reported together. */
#define REPORT_DELAY_MS 10

struct poller {
    struct poller_options options;
    struct workqueue *checks;
    struct timer *round;
    struct timer *report;
    bool is_held;
    bool has_finished_a_round;
};

static void report(void *context)
{
    struct poller *poller = context;
    cleanup_finding struct finding finding = { 0 };

    finding.is_partial = !poller->has_finished_a_round;
    poller->options.collect(poller->options.run, &finding);

    /* After a failure, what has not been found again is not yet lost. */
    poller->has_finished_a_round &= !finding.failure;
    if (finding.failure)
        poller->options.host->failed(poller->options.host, REASON_DISCOVERY_FAILED,
                                     finding.failure);
    else if (!finding.is_partial || finding.devices.count > 0)
        poller->options.host->found(poller->options.host, &finding);
}

void poller_changed(struct poller *poller)
{
    timer_start_by(poller->report, REPORT_DELAY_MS);
}

static bool is_busy(const struct poller *poller)
{
    return poller->is_held || workqueue_depth(poller->checks) > 0;
}

/* The end of the first round is news even if it found nothing. */
static void note_progress(struct poller *poller)
{
    if (poller->has_finished_a_round || is_busy(poller))
        return;

    poller->has_finished_a_round = true;
    poller_changed(poller);
}

static void begin_round(void *context)
{
    struct poller *poller = context;

    timer_start(poller->round, poller->options.host->tools->settings->interval_ms);

    /* The first round is not overtaken, or it might never end. */
    if (poller->is_held || (!poller->has_finished_a_round && is_busy(poller)))
        return;

    poller->options.begin_round(poller->options.run);
    note_progress(poller);
}

struct poller *poller_new(const struct poller_options *options)
{
    struct poller *poller = NEW(struct poller);
    struct event_base *loop = options->host->tools->loop;
    struct workqueue_options checks = { .concurrency = CONCURRENT_CHECKS,
                                        .work = options->check,
                                        .context = options->run };

    poller->options = *options;
    poller->checks = workqueue_new(loop, &checks);
    poller->round = timer_new(loop, begin_round, poller);
    poller->report = timer_new(loop, report, poller);
    workqueue_set_paused(poller->checks, false);
    timer_start(poller->round, 0);
    return poller;
}

void poller_free(struct poller *poller)
{
    if (!poller)
        return;

    workqueue_free(poller->checks);
    timer_free(poller->round);
    timer_free(poller->report);
    free(poller);
}

void poller_add(struct poller *poller, const char *key)
{
    workqueue_add(poller->checks, key);
}

void poller_checked(struct poller *poller, const char *key, bool has_changed)
{
    workqueue_done(poller->checks, key);
    note_progress(poller);
    if (has_changed)
        poller_changed(poller);
}

void poller_hold(struct poller *poller, bool is_held)
{
    poller->is_held = is_held;
    note_progress(poller);
}
