#include "common/kube/credentials.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/base/backoff.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/process.h"
#include "common/base/text.h"

#define REREAD_MS MINUTE_MS
#define PLUGIN_TIMEOUT_MS MINUTE_MS
#define PLUGIN_MAX_BACKOFF_MS (10 * SECOND_MS)

/* However wrong the clock or the plugin, it runs at most this often. */
#define PLUGIN_MIN_INTERVAL_MS SECOND_MS

struct credentials {
    struct event_base *loop;
    const struct kube_config *config;
    struct identity identity;
    bool uses_plugin;
    int64_t refresh_at_ms; /* steady clock */
    char *problem;

    struct process *plugin;
    int64_t plugin_finished_ms;
    unsigned plugin_failures;
    void (*settled)(void *context);
    void *context;
};

struct credentials *credentials_new(struct event_base *loop, const struct kube_config *config,
                                    void (*settled)(void *context), void *context,
                                    struct error *err)
{
    struct identity identity = { 0 };

    if (identity_read(config, &identity, err) < 0)
        return NULL;

    struct credentials *credentials = NEW(struct credentials);
    credentials->loop = loop;
    credentials->config = config;
    credentials->identity = identity;
    credentials->settled = settled;
    credentials->context = context;
    /* As in kubectl, a credential that is written out wins over a plugin. */
    credentials->uses_plugin = config->exec.api_version && !identity.token && !identity.certificate;
    return credentials;
}

void credentials_free(struct credentials *credentials)
{
    if (!credentials)
        return;

    process_free(credentials->plugin);
    identity_done(&credentials->identity);
    free(credentials->problem);
    free(credentials);
}

static void reread_files(struct credentials *credentials)
{
    cleanup_error struct error err = { 0 };

    identity_read(credentials->config, &credentials->identity, &err);
    credentials->refresh_at_ms = clock_steady_ms() + REREAD_MS;
    if (log_is_news(&credentials->problem, err.message) && err.message)
        log_warn("cannot reread credentials; keeping the last good ones", "error", err.message);
}

static void note_plugin_failure(struct credentials *credentials, const char *failure)
{
    free(credentials->problem);
    credentials->problem =
        xasprintf("credential plugin %s %s", credentials->config->exec.command.items[0], failure);
    credentials->plugin_failures++;
    credentials->refresh_at_ms =
        clock_steady_ms() +
        backoff_ms(PLUGIN_MIN_INTERVAL_MS, PLUGIN_MAX_BACKOFF_MS, credentials->plugin_failures);
}

static void take_plugin_output(struct credentials *credentials, const char *output)
{
    cleanup_error struct error err = { 0 };
    int64_t expires_ms = 0;

    if (identity_take_exec_output(&credentials->identity, output,
                                  credentials->config->exec.api_version, &expires_ms, &err) < 0) {
        error_wrap(&err, "printed something unusable");
        note_plugin_failure(credentials, err.message);
        return;
    }

    free(STEAL(credentials->problem));
    credentials->plugin_failures = 0;
    credentials->refresh_at_ms = NEVER_MS;
    if (expires_ms != NEVER_MS)
        credentials->refresh_at_ms =
            clock_steady_ms() + MAX(expires_ms - clock_wall_ms(), PLUGIN_MIN_INTERVAL_MS);
}

static void on_plugin_finished(void *context, const struct process_result *result)
{
    struct credentials *credentials = context;

    if (result->failure) {
        cleanup_free char *failure =
            xasprintf("%s%s%s", result->failure, result->errors[0] ? ": " : "", result->errors);

        note_plugin_failure(credentials, failure);
    } else {
        take_plugin_output(credentials, result->output);
    }

    process_free(STEAL(credentials->plugin));
    credentials->plugin_finished_ms = clock_steady_ms();
    credentials->settled(credentials->context);
}

static void start_plugin(struct credentials *credentials)
{
    const struct exec_plugin *exec = &credentials->config->exec;
    cleanup_error struct error err = { 0 };
    struct process_request request = {
        .arguments = &exec->command,
        .environment = &exec->environment,
        .shows_errors = exec->shows_errors,
        .timeout_ms = PLUGIN_TIMEOUT_MS,
        .finished = on_plugin_finished,
        .context = credentials,
    };

    credentials->plugin = process_start(credentials->loop, &request, &err);
    if (credentials->plugin)
        return;

    if (exec->install_hint)
        error_set(&err, "%s; %s", err.message, exec->install_hint);
    note_plugin_failure(credentials, err.message);
}

const struct identity *credentials_current(struct credentials *credentials,
                                           const char **ret_problem)
{
    bool is_due = clock_steady_ms() >= credentials->refresh_at_ms;

    *ret_problem = NULL;
    if (!credentials->uses_plugin) {
        if (is_due)
            reread_files(credentials);
        return &credentials->identity;
    }

    if (is_due && !credentials->plugin)
        start_plugin(credentials);
    if (credentials->plugin)
        return NULL;

    *ret_problem = credentials->problem;
    return credentials->problem ? NULL : &credentials->identity;
}

void credentials_invalidate(struct credentials *credentials)
{
    if (!credentials->uses_plugin)
        credentials->refresh_at_ms = 0;
    else if (!credentials->problem)
        credentials->refresh_at_ms = credentials->plugin_finished_ms + PLUGIN_MIN_INTERVAL_MS;
}
