#include "agent/configurations/references.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/base/backoff.h"
#include "common/base/clock.h"
#include "common/base/table.h"
#include "common/base/text.h"
#include "common/base/timer.h"

#define REREAD_MS (30 * SECOND_MS)
#define REREAD_INTERVALS 3

struct copy {
    struct references *references;
    char *path;
    struct timer *reread;
    struct kube_call *call;

    bool is_known;
    struct json *object; /* NULL if it does not exist */
    char *refusal;
    bool is_used;
};

struct references {
    const struct references_options *options;
    struct table copies; /* by path */
    bool is_pending;
};

static void copy_free(void *value)
{
    struct copy *copy = value;

    kube_cancel(copy->call);
    timer_free(copy->reread);
    json_free(copy->object);
    free(copy->refusal);
    free(copy->path);
    free(copy);
}

static void on_read(void *context, const struct kube_reply *reply)
{
    struct copy *copy = context;
    struct references *references = copy->references;
    int64_t interval_ms = references->options->interval_ms;
    bool is_outage = reply->status == KUBE_NO_ANSWER || reply->status == KUBE_UNAUTHORIZED ||
                     reply->status == KUBE_TOO_MANY_REQUESTS || reply->status >= KUBE_SERVER_ERROR;

    copy->call = NULL;
    if (is_outage && (copy->is_known || reply->status == KUBE_NO_ANSWER)) {
        timer_start(copy->reread, jittered_ms(MIN(interval_ms, REREAD_MS)));
        return;
    }

    json_free(copy->object);
    copy->object = kube_succeeded(reply) ? json_copy(reply->body) : NULL;
    text_replace(&copy->refusal, kube_object_is_gone(reply) ? NULL : reply->message);
    copy->is_known = true;
    timer_start(copy->reread, jittered_ms(MIN(REREAD_INTERVALS * interval_ms, REREAD_MS)));
    references->options->changed(references->options->context);
}

static void read_copy(void *context)
{
    struct copy *copy = context;
    struct kube_request request = { .path = copy->path, .done = on_read, .context = copy };

    copy->call = kube_send(copy->references->options->client, &request);
}

static int look_up(void *context, struct reference reference, const struct json **ret,
                   struct error *err)
{
    struct references *references = context;
    cleanup_free char *path =
        resource_path(reference.resource, reference.namespace, reference.name);
    struct copy *copy = table_get(&references->copies, path);

    if (!copy) {
        copy = NEW(struct copy);
        copy->references = references;
        copy->path = xstrdup(path);
        copy->reread = timer_new(kube_client_loop(references->options->client), read_copy, copy);
        table_put(&references->copies, path, copy);
        read_copy(copy);
    }

    copy->is_used = true;
    references->is_pending |= !copy->is_known;
    if (!copy->is_known || copy->refusal)
        return error_set(err, "%s", text_or(copy->refusal, "no answer yet"));

    *ret = copy->object;
    return 0;
}

static void forget_unused(struct references *references)
{
    TABLE_FOREACH(entry, &references->copies) {
        struct copy *copy = table_value(entry);

        if (copy->is_used)
            copy->is_used = false;
        else
            copy_free(table_remove(&references->copies, copy->path));
    }
}

enum resolution references_resolve(struct references *references,
                                   const struct configuration *configuration,
                                   struct properties *ret, struct error *err)
{
    references->is_pending = false;
    int result = properties_resolve(configuration, references->options->namespaces, look_up,
                                    references, ret, err);

    if (references->is_pending)
        return RESOLUTION_PENDING;

    forget_unused(references);
    return result < 0 ? RESOLUTION_FAILED : RESOLUTION_DONE;
}

void references_resolve_logins(struct references *references,
                               const struct configuration *configuration, struct probe_logins *ret)
{
    for (size_t i = 0; i < configuration->probes.count; i++) {
        const struct probe *probe = &configuration->probes.items[i];
        cleanup_error struct error err = { 0 };

        if (!probe->login.secret_name)
            continue;

        struct probe_login *login = ARRAY_APPEND(ret->items, ret->count);
        login->probe = xstrdup(probe->name);
        references->is_pending = false;
        login_resolve(&probe->login, configuration->object.namespace, look_up, references,
                      &login->values, &err);
        if (!references->is_pending)
            login->problem = STEAL(err.message);
    }
    forget_unused(references);
}

struct references *references_new(const struct references_options *options)
{
    struct references *references = NEW(struct references);

    references->options = options;
    return references;
}

void references_free(struct references *references)
{
    table_done(&references->copies, copy_free);
    free(references);
}
