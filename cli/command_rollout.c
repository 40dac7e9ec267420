/* rollout and rebalance: two ways to ask for a roll, and to follow it. */
#include "cli/commands.h"
#include "cli/controller_check.h"
#include "cli/target.h"
#include "cli/terminal.h"
#include "cli/waiting.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/kube/dns_name.h"
#include "common/model/configuration.h"
#include "common/model/names.h"

/* The one that kubectl sets on a Deployment's Pods. */
#define ANNOTATION_RESTARTED_AT "kubectl.kubernetes.io/restartedAt"

/* The Configuration that the word names, or with NULL all. Returns their cache; NULL on failure. */
static const struct cache *watch_configurations(struct session *session, const char *word,
                                                struct error *err)
{
    const char *name = word ? name_in_word(word) : NULL;
    const struct resource *kind = word ? resource_of_word(word) : NULL;

    if (name && (!is_dns_subdomain(name) || (kind && kind != &configuration_resource))) {
        session->is_misused = true;
        error_set(err, "\"%s\" is not the name of a Configuration", word);
        return NULL;
    }

    cleanup_free char *own_name = name ? xasprintf("metadata.name=%s", name) : NULL;
    struct informer *informer = session_watch(
        session, (struct informer_options){ &configuration_resource, session_scope(session),
                                            .field_selector = own_name });
    cleanup_free char *scope = session_describe_scope(session);

    if (session_await_list(session, informer, err) < 0)
        return NULL;
    if (name && table_count(cache_objects(informer_cache(informer))) == 0) {
        error_set(err, "there is no Configuration %s in %s", name, scope);
        return NULL;
    }
    return informer_cache(informer);
}

static int require_brokers(const struct configuration *configuration, struct error *err)
{
    if (!configuration)
        return error_set(err, "the Configuration was deleted");
    if (!configuration_wants_brokers(configuration))
        return error_set(err, "Configuration %s has no brokers", configuration->object.name);
    return 0;
}

/* Returns the changed object, which the caller owns; NULL on failure. */
static struct json *patch_brokers(struct session *session,
                                  const struct configuration *configuration,
                                  const struct json *patch, struct error *err)
{
    if (require_brokers(configuration, err) < 0)
        return NULL;

    cleanup_free char *object_path = resource_path(
        &configuration_resource, configuration->object.namespace, configuration->object.name);
    /* An older CRD would drop the field in silence. */
    cleanup_free char *path = xasprintf("%s?fieldValidation=Strict", object_path);

    return session_call(session, (struct kube_request){ KUBE_MERGE_PATCH, path, patch }, err);
}

/* NULL until the controller has answered the spec as it is now. */
static const struct condition *current_roll(const struct configuration *configuration)
{
    const struct condition *updated =
        conditions_find(&configuration->status.conditions, CONDITION_BROKERS_UPDATED);

    return updated && updated->observed_generation == configuration->object.generation ? updated
                                                                                       : NULL;
}

static int fail_if_halted(const struct configuration *configuration, struct error *err)
{
    const struct condition *roll = current_roll(configuration);

    if (roll && text_equal(roll->reason, REASON_ROLLOUT_HALTED))
        return error_set(err, "configuration \"%s\": %s", configuration->object.name,
                         roll->message);
    return 0;
}

static int show_status(struct session *session, const struct cache *cache, const char *name,
                       struct error *err)
{
    cleanup_waiting struct waiting waiting = waiting_begin(session);

    controller_check_and_warn(session);
    for (;;) {
        const struct configuration *configuration = cache_find(cache, session->namespace, name);

        if (require_brokers(configuration, err) < 0 || fail_if_halted(configuration, err) < 0)
            return -1;

        const struct condition *roll = current_roll(configuration);

        if (roll && roll->status == CONDITION_TRUE) {
            terminal_say(stdout, "configuration \"%s\" successfully rolled out", name);
            return 0;
        }
        if (roll)
            waiting_say(&waiting, name, "Waiting for configuration \"%s\" rollout to finish: %s",
                        name, roll->message);
        else
            waiting_say(&waiting, name, "Waiting for configuration spec update to be observed...");
        if (!session->options->keeps_watching)
            return 0;
        if (waiting_await_news(&waiting, NEVER_MS, "the rollout is not finished", err) < 0)
            return -1;
    }
}

static int restart(struct session *session, const struct configuration *configuration,
                   struct error *err)
{
    cleanup_json struct json *patch = json_new(JSON_OBJECT);
    struct json *broker =
        json_ensure(json_ensure(patch, "spec", JSON_OBJECT), "brokerSpec", JSON_OBJECT);
    cleanup_free char *now = timestamp_format_micro(clock_wall_ms());

    manifest_set_annotation(broker, ANNOTATION_RESTARTED_AT, now);

    cleanup_json struct json *changed = patch_brokers(session, configuration, patch, err);

    if (!changed)
        return -1;
    terminal_say(stdout, "configuration.akri.sh/%s restarted",
                 json_text_at(changed, "metadata", "name"));
    return 0;
}

int command_rollout(struct session *session, const struct strlist *arguments, struct error *err)
{
    const char *verb = arguments->items[0];
    const char *name = name_in_word(arguments->items[1]);

    if (!text_equal(verb, "status") && !text_equal(verb, "restart")) {
        session->is_misused = true;
        return error_set(err, "rollout: \"%s\" is neither status nor restart", verb);
    }

    const struct cache *cache = watch_configurations(session, arguments->items[1], err);

    if (!cache)
        return -1;
    if (text_equal(verb, "status"))
        return show_status(session, cache, name, err);
    return restart(session, cache_find(cache, session->namespace, name), err);
}

static int rebalance(struct waiting *waiting, const struct cache *cache, const char *key,
                     struct error *err)
{
    const struct configuration *configuration = cache_get(cache, key);
    cleanup_free char *now = timestamp_format_micro(clock_wall_ms());
    cleanup_json struct json *patch = json_new(JSON_OBJECT);

    manifest_set_annotation(patch, ANNOTATION_REBALANCE, now);

    cleanup_json struct json *asked = patch_brokers(waiting->session, configuration, patch, err);

    if (!asked)
        return -1;
    waiting_say(waiting, key, "configuration %s rebalancing", key);
    controller_check_and_warn(waiting->session);

    /* The controller takes the annotation off when it is done. */
    for (configuration = cache_get(cache, key); configuration;
         configuration = cache_get(cache, key)) {
        const struct condition *roll = current_roll(configuration);
        bool is_current =
            !resource_version_after(json_text_at(asked, "metadata", "resourceVersion"),
                                    configuration->object.resource_version);

        if (is_current && !configuration->rebalance)
            break;
        if (fail_if_halted(configuration, err) < 0)
            return -1;
        if (roll && roll->status == CONDITION_FALSE)
            waiting_say(waiting, key, "configuration %s: %s", key, roll->message);
        if (waiting_await_news(waiting, NEVER_MS, "the rebalance goes on", err) < 0)
            return -1;
    }
    waiting_say(waiting, key, "configuration %s rebalanced", key);
    return 0;
}

int command_rebalance(struct session *session, const struct strlist *arguments, struct error *err)
{
    const struct cache *cache =
        watch_configurations(session, arguments->count > 0 ? arguments->items[0] : NULL, err);
    cleanup_waiting struct waiting waiting = waiting_begin(session);
    cleanup_strlist struct strlist keys = { 0 };

    if (!cache)
        return -1;
    TABLE_FOREACH(entry, cache_objects(cache)) {
        const struct configuration *configuration = table_value(entry);

        if (configuration->pod.spec && configuration_wants_brokers(configuration))
            strlist_add(&keys, configuration->object.key);
    }
    if (keys.count == 0)
        return error_set(err, "there are no broker Pods to rebalance");

    strlist_sort(&keys);
    for (size_t i = 0; i < keys.count; i++) {
        if (rebalance(&waiting, cache, keys.items[i], err) < 0)
            return -1;
    }
    return 0;
}
