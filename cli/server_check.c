#include "cli/server_check.h"

#include "cli/terminal.h"
#include "common/base/text.h"
#include "common/model/broker.h"
#include "common/model/manifests.h"
#include "common/model/names.h"

/* Takes ownership of manifest. */
static bool check(struct session *session, const char *what, const struct resource *resource,
                  struct json *manifest)
{
    cleanup_json struct json *body = manifest;
    struct json *metadata = json_get(body, "metadata");
    cleanup_free char *collection =
        resource_path(resource, json_text_at(metadata, "namespace"), NULL);
    cleanup_free char *path = xasprintf("%s?dryRun=All&fieldValidation=Strict", collection);
    cleanup_error struct error err = { 0 };

    json_remove(metadata, "ownerReferences");
    json_remove(metadata, "resourceVersion");
    json_free(session_call(session, (struct kube_request){ KUBE_CREATE, path, body }, &err));

    /* That the name is taken is found last, when all else has passed. */
    if (err.message && session->status != KUBE_CONFLICT) {
        terminal_say(stdout, "The API server refuses %s: %s", what, err.message);
        return false;
    }
    terminal_say(stdout, "The API server accepts %s.", what);
    return true;
}

static struct instance *imagine_instance(const struct configuration *configuration)
{
    cleanup_free char *name = name_of_instance(configuration->object.name, "000000");
    cleanup_json struct json *manifest =
        manifest_new(&instance_resource, configuration->object.namespace, name);

    return (struct instance *)instance_resource.parse(manifest);
}

static bool check_brokers(struct session *session, const struct configuration *configuration,
                          const struct instance *instance, const char *node)
{
    const struct resource *pods = &broker_resources[BROKER_POD];
    const struct resource *services = &broker_resources[BROKER_SERVICE];
    cleanup_free char *job = name_of_broker_job(instance->object.name, 1);
    bool is_accepted = true;

    if (configuration->pod.spec)
        is_accepted &=
            check(session, "its broker Pod", pods, manifest_of_pod(configuration, instance, node));
    if (configuration->job.spec)
        is_accepted &=
            check(session, "its broker Job", &broker_resources[BROKER_JOB],
                  manifest_of_job(configuration, instance, job, &(struct strlist){ 0 })) &&
            check(session, "that Job's Pod", pods, manifest_of_dry_run(configuration, instance));
    if (configuration->instance_service.spec)
        is_accepted &= check(session, "the Service of an Instance", services,
                             manifest_of_instance_service(configuration, instance));
    if (configuration->configuration_service.spec)
        is_accepted &= check(session, "the Configuration's Service", services,
                             manifest_of_configuration_service(configuration));
    return is_accepted;
}

bool server_check(struct session *session, const struct json *configuration, const char *node)
{
    struct configuration *parsed =
        (struct configuration *)configuration_resource.parse(configuration);
    struct instance *instance = imagine_instance(parsed);
    cleanup_free char *what = xasprintf("Configuration %s", parsed->object.key);

    bool is_accepted = check(session, what, &configuration_resource, json_copy(configuration));
    is_accepted &= check_brokers(session, parsed, instance, node);

    instance_resource.free(&instance->object);
    configuration_resource.free(&parsed->object);
    return is_accepted;
}
