#include "controller/brokers/dry_runs.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/text.h"

struct dry_runs {
    struct informers *informers;
    struct writer *writer;
    struct table by_configuration;
};

struct dry_run {
    struct dry_runs *dry_runs;
    char *configuration_key;
    char *configuration_uid;
    struct admission admission;
};

static void dry_run_free(void *value)
{
    struct dry_run *run = value;

    if (!run)
        return;

    json_free(run->admission.pod_spec);
    free(run->configuration_key);
    free(run->configuration_uid);
    free(run);
}

static void on_configuration(void *context, const struct object *before, const struct object *after)
{
    struct dry_runs *dry_runs = context;

    if (!after)
        dry_run_free(table_remove(&dry_runs->by_configuration, before->key));
}

struct dry_runs *dry_runs_new(struct informers *informers, struct writer *writer)
{
    struct dry_runs *dry_runs = NEW(struct dry_runs);

    dry_runs->informers = informers;
    dry_runs->writer = writer;
    informers_observe(informers, WATCHED_CONFIGURATIONS, on_configuration, dry_runs);
    return dry_runs;
}

void dry_runs_free(struct dry_runs *dry_runs)
{
    table_done(&dry_runs->by_configuration, dry_run_free);
    free(dry_runs);
}

struct admission dry_runs_get(const struct dry_runs *dry_runs, const char *configuration_key)
{
    const struct dry_run *run = table_get(&dry_runs->by_configuration, configuration_key);

    return run ? run->admission : (struct admission){ 0 };
}

/* A failure is an answer too, or the status would wait for a webhook that hangs. */
static void on_answer(void *context, const struct write_result *result)
{
    struct dry_run *run = context;
    const struct object *configuration =
        informers_get(run->dry_runs->informers, WATCHED_CONFIGURATIONS, run->configuration_key);

    run->admission.asked_ms = clock_steady_ms();
    run->admission.pod_spec = json_copy(json_get(result->reply->body, "spec"));

    /* A passing failure must not take back the tolerations that we know of. */
    struct admission known = dry_runs_get(run->dry_runs, run->configuration_key);
    if (!run->admission.pod_spec && known.generation == run->admission.generation)
        run->admission.pod_spec = json_copy(known.pod_spec);

    if (configuration && text_equal(configuration->uid, run->configuration_uid))
        run = table_put(&run->dry_runs->by_configuration, run->configuration_key, run);

    dry_run_free(run);
    writer_end_run(result);
}

void dry_runs_start(struct dry_runs *dry_runs, const char *key,
                    const struct configuration *configuration, const struct json *pod)
{
    struct dry_run *run = NEW(struct dry_run);
    struct write write = {
        .key = key,
        .verb = KUBE_CREATE,
        .resource = &broker_resources[BROKER_POD],
        .namespace = configuration->object.namespace,
        .suffix = "?dryRun=All",
        .body = pod,
        .done = on_answer,
        .context = run,
    };

    run->dry_runs = dry_runs;
    run->configuration_key = xstrdup(configuration->object.key);
    run->configuration_uid = xstrdup(configuration->object.uid);
    run->admission.generation = configuration->object.generation;
    writer_send(dry_runs->writer, &write);
}
