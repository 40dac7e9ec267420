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

    poller->has_finished_a_round |= !poller->is_held && workqueue_depth(poller->checks) == 0;
    finding.is_partial = !poller->has_finished_a_round;
    poller->options.collect(poller->options.run, &finding);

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

static void begin_round(void *context)
{
    struct poller *poller = context;
    int64_t interval_ms = poller->options.host->tools->settings->interval_ms;

    /* A round that is still under way is not overtaken, or none might ever end. */
    timer_start(poller->round, interval_ms);
    if (poller->is_held || (!poller->has_finished_a_round && workqueue_depth(poller->checks) > 0))
        return;

    poller->options.begin_round(poller->options.run);
    if (!poller->has_finished_a_round)
        poller_changed(poller);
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
    if (has_changed || !poller->has_finished_a_round)
        poller_changed(poller);
}

void poller_hold(struct poller *poller, bool is_held)
{
    poller->is_held = is_held;
    if (!is_held && !poller->has_finished_a_round)
        poller_changed(poller);
}
