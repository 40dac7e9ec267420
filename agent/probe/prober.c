#include "agent/probe/prober.h"

#include <stdlib.h>

#include "agent/probe/refused_logins.h"
#include "agent/probe/tally.h"
#include "common/base/backoff.h"
#include "common/base/clock.h"
#include "common/base/descriptors.h"
#include "common/base/index.h"
#include "common/base/log.h"
#include "common/base/masking.h"
#include "common/base/metrics.h"
#include "common/base/text.h"
#include "common/kube/workqueue.h"

#define CONCURRENT_CONNECTIONS 128
#define CONCURRENT_PROGRAMS 32

static struct metric results_metric = {
    "vigla_probe_results_total",
    "Runs of probes, by their result.",
    METRIC_COUNTER,
    { "kind", "result" },
};
static struct metric states_metric = {
    "vigla_probes",
    "Probes of this node's devices, by the state of their row.",
    METRIC_GAUGE,
    { "namespace", "configuration", "probe", "state" },
};

/* One probe of one device. */
struct runner {
    struct prober *prober;
    char *key; /* in the work queue */
    char *instance_key;
    char *name;
    char *inputs; /* stands for the probe's spec, its login and the properties */
    enum probe_kind kind;

    struct tally tally;
    struct check *check;
    int64_t started_ms;
    bool has_run;
};

struct prober {
    struct inventory *inventory;
    struct check_tools tools;
    struct table runners;
    struct index runners_by_instance;
    struct refused_logins refusals;

    /* Apart, so that slow programs hold up no connection. */
    struct workqueue *connections;
    struct workqueue *programs;
};

/* NULL if the device is not to be probed. */
static const struct probes *probes_of(struct inventory_entry subject)
{
    return subject.seen && subject.configuration ? &subject.configuration->probes : NULL;
}

static const struct probe *probe_of(const struct runner *runner, struct inventory_entry subject)
{
    return probes_of(subject) ? probes_find(probes_of(subject), runner->name) : NULL;
}

static const struct probe_login *login_of(const struct probe *probe, struct inventory_entry subject)
{
    return probe ? probe_logins_find(&subject.seen->source->logins, probe->name) : NULL;
}

/* All that a device may hold against an attempt to log in. The caller owns the result. */
static char *login_inputs(const struct probe *probe, struct inventory_entry subject)
{
    cleanup_free char *login = probe_login_fingerprint(login_of(probe, subject));

    /* Without a Secret, a URL may have it from these. */
    return xasprintf("%s %s %s", probe->fingerprint, login,
                     subject.configuration->broker_properties_fingerprint);
}

static struct workqueue *queue_of(const struct runner *runner)
{
    return runner->kind == PROBE_EXEC ? runner->prober->programs : runner->prober->connections;
}

static void stop_check(struct runner *runner)
{
    if (!runner->check)
        return;

    check_cancel(STEAL(runner->check));
    workqueue_done(queue_of(runner), runner->key);
}

static void runner_free(void *value)
{
    struct runner *runner = value;

    stop_check(runner);
    tally_done(&runner->tally);
    free(runner->key);
    free(runner->instance_key);
    free(runner->name);
    free(runner->inputs);
    free(runner);
}

/* Devices that were found together are first probed together, and then fall out of step. */
static int64_t next_period_ms(const struct runner *runner, const struct probe *probe)
{
    if (!runner->has_run)
        return jittered_ms(probe->period_ms);

    /* Within a tenth of the period, either way. */
    return probe->period_ms * 7 / 10 + jittered_ms(probe->period_ms * 4 / 10);
}

static void take_result(struct runner *runner, enum probe_state state, const char *message)
{
    struct inventory *inventory = runner->prober->inventory;
    struct inventory_entry subject = inventory_get(inventory, runner->instance_key);
    const struct probe *probe = probe_of(runner, subject);
    cleanup_free char *fit_to_show = mask_credentials(message);

    if (subject.source && subject.source->status)
        properties_hide(&subject.source->status->properties, &fit_to_show);
    if (login_of(probe, subject))
        properties_hide(&login_of(probe, subject)->values, &fit_to_show);

    struct probe_result result = { state, fit_to_show, clock_wall_ms(), clock_steady_ms() };
    bool was_passing = !runner->tally.has_row || runner->tally.state == PROBE_SUCCEEDED;

    runner->check = NULL;
    metric_add(&results_metric, 1, probe_kind_name(runner->kind), probe_state_name(state));

    if (probe)
        workqueue_add_after(queue_of(runner), runner->key,
                            runner->started_ms + next_period_ms(runner, probe) - result.steady_ms);
    workqueue_done(queue_of(runner), runner->key);
    runner->has_run = true;

    if (!probe || !tally_add(&runner->tally, probe, &result))
        return;

    if (!was_passing || runner->tally.state != PROBE_SUCCEEDED)
        log_info("probe", "instance", runner->instance_key, "probe", runner->name, "state",
                 probe_state_name(runner->tally.state), "message", runner->tally.message);

    /* A copy, since the review may end this runner. */
    cleanup_free char *instance_key = xstrdup(runner->instance_key);
    inventory_announce(inventory, instance_key, true);
}

static void on_checked(void *context, const struct check_result *result)
{
    struct runner *runner = context;
    struct inventory_entry subject = inventory_get(runner->prober->inventory, runner->instance_key);
    const struct probe *probe = probe_of(runner, subject);

    if (probe && result->is_login_refused) {
        cleanup_free char *inputs = login_inputs(probe, subject);

        refused_logins_add(&runner->prober->refusals,
                           &(struct attempt){ runner->instance_key, runner->name, inputs },
                           result->message);
    }
    take_result(runner, result->state, result->message);
}

/* Why the probe must not run, or NULL. */
static const char *login_obstacle(const struct runner *runner, const struct probe *probe,
                                  struct inventory_entry subject)
{
    const struct probe_login *login = login_of(probe, subject);

    if (login && login->problem)
        return login->problem;

    cleanup_free char *inputs = login_inputs(probe, subject);
    return refused_logins_recall(&runner->prober->refusals,
                                 &(struct attempt){ runner->instance_key, runner->name, inputs });
}

static void start_check(struct runner *runner, const struct probe *probe,
                        struct inventory_entry subject)
{
    const struct probe_login *login = login_of(probe, subject);
    cleanup_free char *username = login ? properties_line(&login->values, "username") : NULL;
    cleanup_free char *password = login ? properties_line(&login->values, "password") : NULL;
    cleanup_strmap struct strmap properties = { 0 };
    cleanup_error struct error err = { 0 };
    struct check_request request = {
        .probe = probe,
        .properties = &properties,
        .username = username,
        .password = password,
        .done = on_checked,
        .context = runner,
    };

    device_all_properties(&subject.seen->device, &subject.configuration->broker_properties,
                          &properties);
    runner->check = check_start(&runner->prober->tools, &request, &err);
    if (!runner->check)
        take_result(runner, PROBE_UNKNOWN, err.message);
}

/* Its arrival changes the runner's inputs, which runs it. */
static bool awaits_login(const struct probe *probe, struct inventory_entry subject)
{
    const struct probe_login *login = login_of(probe, subject);

    return probe->login.secret_name && (!login || (!login->problem && login->values.count == 0));
}

static void run(struct prober *prober, struct workqueue *queue, const char *key)
{
    struct runner *runner = table_get(&prober->runners, key);
    struct inventory_entry subject = { 0 };

    if (runner && queue_of(runner) == queue)
        subject = inventory_get(prober->inventory, runner->instance_key);

    const struct probe *probe = subject.seen ? probe_of(runner, subject) : NULL;
    if (!probe || awaits_login(probe, subject)) {
        workqueue_done(queue, key);
        return;
    }

    const char *obstacle = login_obstacle(runner, probe, subject);
    runner->started_ms = clock_steady_ms();
    if (obstacle)
        take_result(runner, PROBE_UNKNOWN, obstacle);
    else
        start_check(runner, probe, subject);
}

static void run_connection(void *context, const char *key)
{
    struct prober *prober = context;

    run(prober, prober->connections, key);
}

static void run_program(void *context, const char *key)
{
    struct prober *prober = context;

    run(prober, prober->programs, key);
}

static struct runner *runner_new(struct prober *prober, const char *key, const char *instance_key,
                                 const char *name)
{
    const struct instance *instance = inventory_get(prober->inventory, instance_key).instance;
    const struct probe_row *stored =
        instance ? probe_rows_find(&instance->status.probes, inventory_node_name(prober->inventory),
                                   name)
                 : NULL;
    struct runner *runner = NEW(struct runner);

    runner->prober = prober;
    runner->key = xstrdup(key);
    runner->instance_key = xstrdup(instance_key);
    runner->name = xstrdup(name);
    if (stored)
        tally_inherit(&runner->tally, stored, clock_wall_ms(), clock_steady_ms());

    table_put(&prober->runners, key, runner);
    index_add(&prober->runners_by_instance, instance_key, runner);
    return runner;
}

static void review_probe(struct prober *prober, struct inventory_entry subject,
                         const struct probe *probe)
{
    cleanup_free char *key = xasprintf("%s/%s", subject.seen->key, probe->name);
    cleanup_free char *of_login = login_inputs(probe, subject);
    cleanup_free char *inputs = xasprintf("%s %s", of_login, subject.seen->revision);
    struct runner *runner = table_get(&prober->runners, key);

    if (!runner)
        runner = runner_new(prober, key, subject.seen->key, probe->name);
    if (text_equal(runner->inputs, inputs))
        return;

    if (runner->inputs)
        tally_restart(&runner->tally);
    stop_check(runner);
    text_replace(&runner->inputs, inputs);
    runner->kind = probe->target.kind;
    runner->has_run = false;
    workqueue_add(queue_of(runner), key);
}

static struct runner *first_unwanted(const struct prober *prober, const char *instance_key,
                                     struct inventory_entry subject)
{
    struct index_bucket runners = index_get(&prober->runners_by_instance, instance_key);

    for (size_t i = 0; i < runners.count; i++) {
        if (!probe_of(runners.items[i], subject))
            return (struct runner *)runners.items[i];
    }
    return NULL;
}

static void put_rows(const struct prober *prober, struct seen_device *seen)
{
    struct index_bucket runners = index_get(&prober->runners_by_instance, seen->key);

    probe_rows_done(&seen->probes);
    for (size_t i = 0; i < runners.count; i++) {
        const struct runner *runner = runners.items[i];
        struct probe_row row = {
            .node = (char *)inventory_node_name(prober->inventory),
            .name = runner->name,
            .message = runner->tally.message,
            .state = runner->tally.state,
            .probed_ms = runner->tally.probed_ms,
            .transition_ms = runner->tally.transition_ms,
        };

        if (runner->tally.has_row)
            probe_rows_add(&seen->probes, &row);
    }
}

/* Starts, restarts or stops probes to match the device and its Configuration. */
static void review(void *context, const char *instance_key, bool is_news)
{
    struct prober *prober = context;
    struct inventory_entry subject = inventory_get(prober->inventory, instance_key);
    const struct probes *probes = probes_of(subject);

    for (struct runner *runner = first_unwanted(prober, instance_key, subject); runner;
         runner = first_unwanted(prober, instance_key, subject)) {
        index_remove(&prober->runners_by_instance, instance_key, runner);
        runner_free(table_remove(&prober->runners, runner->key));
    }

    for (size_t i = 0; probes && i < probes->count; i++)
        review_probe(prober, subject, &probes->items[i]);
    if (subject.seen)
        put_rows(prober, subject.seen);
    else if (!subject.instance)
        refused_logins_forget(&prober->refusals, instance_key);
}

void prober_collect_metrics(const struct prober *prober)
{
    metric_reset(&states_metric);

    TABLE_FOREACH(entry, &prober->runners) {
        const struct runner *runner = table_value(entry);
        const struct configuration *configuration =
            inventory_get(prober->inventory, runner->instance_key).configuration;

        for (enum probe_state state = 0; configuration && state < PROBE_STATE_COUNT; state++)
            metric_add(&states_metric, state == runner->tally.state ? 1 : 0,
                       configuration->object.namespace, configuration->object.name, runner->name,
                       probe_state_name(state));
    }
}

static struct workqueue *queue_new(struct prober *prober, const char *name, size_t concurrency,
                                   void (*work)(void *, const char *))
{
    struct workqueue_options options = {
        .name = name,
        .concurrency = descriptors_for_passing_work(concurrency),
        .work = work,
        .context = prober,
    };
    struct workqueue *queue = workqueue_new(dialer_loop(prober->tools.dialer), &options);

    workqueue_set_paused(queue, false);
    return queue;
}

struct prober *prober_new(struct inventory *inventory, const struct check_tools *tools)
{
    struct prober *prober = NEW(struct prober);

    prober->inventory = inventory;
    prober->tools = *tools;
    prober->connections = queue_new(prober, "probes", CONCURRENT_CONNECTIONS, run_connection);
    prober->programs = queue_new(prober, "exec_probes", CONCURRENT_PROGRAMS, run_program);
    inventory_listen(inventory, review, prober);
    return prober;
}

void prober_free(struct prober *prober)
{
    if (!prober)
        return;

    table_done(&prober->runners, runner_free);
    index_done(&prober->runners_by_instance);
    refused_logins_done(&prober->refusals);
    workqueue_free(prober->connections);
    workqueue_free(prober->programs);
    free(prober);
}
