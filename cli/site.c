#include "cli/site.h"

#include "common/model/instance.h"

int site_read(struct session *session, const char *namespace, struct site *ret, struct error *err)
{
    struct informer *configurations =
        session_watch(session, (struct informer_options){ &configuration_resource, namespace });
    struct informer *instances =
        session_watch(session, (struct informer_options){ &instance_resource, namespace });

    ret->configurations = cache_objects(informer_cache(configurations));
    ret->instances = cache_objects(informer_cache(instances));
    if (session_await_list(session, configurations, err) < 0)
        return -1;
    return session_await_list(session, instances, err);
}
