/* Visits known devices every interval, and sweeps the other targets in the time that is left. */

#include "agent/discovery/scan/handler.h"

#include <stdlib.h>
#include <sys/param.h>

#include "agent/discovery/pacer.h"
#include "agent/discovery/scan/survey.h"
#include "common/base/clock.h"
#include "common/base/descriptors.h"
#include "common/base/timer.h"

/* The kernel repeats a lost SYN after a second. A known device gets two such chances. */
#define SWEEP_TIMEOUT_MS 1500
#define KNOWN_TIMEOUT_MS 3500

#define CONCURRENT_VISITS 200
#define CROWDED_WAIT_MS 50

/* Timers fire late, and this much of that is made up for. */
#define CATCH_UP_MS 20

/* Somebody waits for a dry run. */
#define DRY_RUN_SECONDS 11

struct run {
    const struct handler_host *host;
    struct scan_settings settings;
    struct survey survey;
    struct pacer *pacer;
    struct table errands; /* by target */

    struct timer *round;
    struct strlist known; /* yet to be visited in this round, the next one last */

    struct timer *sweep_pause;
    size_t sweep_size;
    size_t swept;
    size_t sweep_errands;
    bool has_swept;

    struct timer *step;
    int64_t own_turn_ms;
    bool has_turn;
};

/* A visit that is going on. */
struct errand {
    struct run *run;
    struct station *station;
    struct visit *visit;
    bool is_of_sweep;
    bool was_read;
};

/* Of the whole process, as the network and the descriptors are. */
static int64_t shared_turn_ms;
static size_t running_visits;

static void report(void *context)
{
    const struct run *run = context;
    cleanup_finding struct finding finding = { .is_partial = !run->has_swept };

    survey_summarize(&run->survey, &finding);
    run->host->found(run->host, &finding);
}

static void free_errand(void *value)
{
    struct errand *errand = value;

    visit_cancel(errand->visit);
    running_visits--;
    free(errand);
}

static void on_visited(void *context, const struct net_failure *failure, bool has_connected)
{
    struct errand *errand = context;
    struct run *run = errand->run;
    bool has_changed = errand->was_read != errand->station->nameplate.is_read;

    table_remove(&run->errands, errand->station->target);
    if (survey_note(&run->survey, errand->station, failure, has_connected) || has_changed)
        pacer_changed(run->pacer);

    if (errand->is_of_sweep) {
        survey_count(&run->survey, failure, has_connected);
        run->sweep_errands--;
    }
    if (errand->is_of_sweep && run->sweep_errands == 0 && run->swept == run->sweep_size) {
        survey_end_sweep(&run->survey);
        run->has_swept = true;
        timer_start(run->sweep_pause, run->settings.sweep_pause_ms);
        pacer_changed(run->pacer);
    }

    errand->visit = NULL;
    free_errand(errand);
}

/* One that is going on already will do. */
static struct errand *visit(struct run *run, const char *target)
{
    struct errand *errand = table_get(&run->errands, target);

    if (errand)
        return errand;

    struct station *station = survey_station(&run->survey, target);
    errand = NEW(struct errand);
    struct visit_request request = {
        .settings = &run->settings,
        .target = target,
        .connect_timeout_ms =
            survey_knows(&run->survey, station) ? KNOWN_TIMEOUT_MS : SWEEP_TIMEOUT_MS,
        .nameplate = &station->nameplate,
        .done = on_visited,
        .context = errand,
    };

    *errand = (struct errand){ run, station, .was_read = station->nameplate.is_read };
    errand->visit = visit_start(run->host->tools, &request);
    table_put(&run->errands, target, errand);
    running_visits++;
    return errand;
}

static void visit_next(struct run *run)
{
    if (run->known.count > 0) {
        cleanup_free char *target = run->known.items[--run->known.count];

        visit(run, target);
        if (run->known.count == 0)
            timer_start(run->round, run->host->tools->settings->interval_ms);
        return;
    }

    cleanup_free char *target = scan_target(&run->settings, run->swept++);
    struct errand *errand = visit(run, target);
    if (!errand->is_of_sweep)
        run->sweep_errands++;
    errand->is_of_sweep = true;
}

/* Returns the time of the turn, and sets that of the next. */
static int64_t take_turn(int64_t *next_ms, int64_t now_ms, int64_t per_second)
{
    int64_t turn_ms = MAX(*next_ms, now_ms - CATCH_UP_MS);

    *next_ms = turn_ms + (SECOND_MS + per_second - 1) / per_second;
    return turn_ms;
}

/* Scans queue for the shared turns, so that a long one keeps no other waiting. */
static void step(void *context)
{
    struct run *run = context;
    int64_t now_ms = clock_steady_ms();

    if (run->known.count == 0 && run->swept == run->sweep_size)
        return;

    if (!run->has_turn) {
        run->has_turn = true;
        timer_start(run->step,
                    take_turn(&shared_turn_ms, now_ms, SCAN_MAX_CONNECTIONS_PER_SECOND) - now_ms);
        return;
    }

    /* Known devices have room of their own, which silent addresses cannot take. */
    size_t room = descriptors_for_passing_work(CONCURRENT_VISITS);
    if (running_visits >= (run->known.count > 0 ? room : room - room / 8)) {
        timer_start(run->step, CROWDED_WAIT_MS);
        return;
    }

    run->has_turn = false;
    visit_next(run);
    take_turn(&run->own_turn_ms, now_ms, run->settings.connections_per_second);
    timer_start(run->step, run->own_turn_ms - now_ms);
}

static void wake(struct run *run)
{
    if (!timer_is_running(run->step))
        timer_start(run->step, 0);
}

static void begin_round(void *context)
{
    struct run *run = context;
    cleanup_strlist struct strlist ids = { 0 };

    run->host->list_known(run->host, &ids);
    for (size_t i = 0; i < ids.count; i++) {
        if (scan_has_target(&run->settings, ids.items[i]))
            survey_station(&run->survey, ids.items[i]);
    }

    strlist_done(&run->known);
    TABLE_FOREACH(entry, &run->survey.stations) {
        if (survey_knows(&run->survey, table_value(entry)))
            strlist_add(&run->known, table_key(entry));
    }
    if (run->known.count == 0)
        timer_start(run->round, run->host->tools->settings->interval_ms);

    /* A large range takes minutes, and the status must not call the handler stuck meanwhile. */
    if (!run->has_swept)
        pacer_changed(run->pacer);
    wake(run);
}

static void begin_sweep(void *context)
{
    struct run *run = context;

    run->swept = 0;
    wake(run);
}

static void stop(void *context)
{
    struct run *run = context;

    table_done(&run->errands, free_errand);
    timer_free(run->round);
    timer_free(run->sweep_pause);
    timer_free(run->step);
    pacer_free(run->pacer);
    strlist_done(&run->known);
    survey_done(&run->survey);
    scan_settings_done(&run->settings);
    free(run);
}

static size_t choose_sweep_size(const struct run *run, struct strlist *notes)
{
    size_t all = scan_target_count(&run->settings);
    size_t most = (size_t)run->settings.connections_per_second * DRY_RUN_SECONDS;

    if (!run->host->tools->settings->is_dry_run || all <= most)
        return all;

    cleanup_free char *last = scan_target(&run->settings, most - 1);
    strlist_addf(notes, "a trial stops at %s, after %zu of the %zu connections of a whole scan",
                 last, most, all);
    return most;
}

static void *start(const struct handler_host *host, const struct json *details,
                   struct strlist *notes, struct error *err)
{
    struct event_base *loop = host->tools->loop;
    struct run *run = NEW(struct run);

    if (scan_settings_read(details, &run->settings, notes, err) < 0) {
        stop(run);
        return NULL;
    }

    run->host = host;
    run->survey = (struct survey){ host, &run->settings };
    run->sweep_size = choose_sweep_size(run, notes);
    run->pacer = pacer_new(loop, report, run);
    run->round = timer_new(loop, begin_round, run);
    run->sweep_pause = timer_new(loop, begin_sweep, run);
    run->step = timer_new(loop, step, run);
    timer_start(run->round, 0);
    return run;
}

const struct handler scan_handler = {
    .name = "scan",
    .start = start,
    .stop = stop,
};
