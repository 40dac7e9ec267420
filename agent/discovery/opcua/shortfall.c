#include "agent/discovery/opcua/shortfall.h"

#include "agent/discovery/opcua/target.h"

static void add_hint(const struct target *target, const char *text, struct finding *finding)
{
    search_add_hint(&finding->search, &(struct hint){ target->url, (char *)text });
}

/* Of several servers that it leaves out or cannot reach, one is enough to say. */
static void hint_at_unseen_server(const struct target *target, struct finding *finding)
{
    TABLE_FOREACH(each, &target->servers) {
        const struct server *server = table_value(each);

        if (server->answer != ANSWER_SEEN && server->cause) {
            add_hint(target, server->cause, finding);
            return;
        }
    }
}

/* A discovery server may drop a server that has failed. A server at its own URL cannot. */
static bool is_plain_server(const struct target *target)
{
    TABLE_FOREACH(each, &target->servers) {
        if (!((const struct server *)table_value(each))->is_direct)
            return false;
    }
    return table_count(&target->servers) > 0;
}

void opcua_describe_shortfall(const struct table *targets, const struct opcua_settings *settings,
                              struct finding *finding)
{
    finding->rest_cause = xstrdup("no URL in discoveryUrls lists it");
    finding->rest_is_removed = true;

    TABLE_FOREACH(each, targets) {
        const struct target *target = table_value(each);

        finding->rest_is_removed &= is_plain_server(target);
        if (!target->failure)
            hint_at_unseen_server(target, finding);
        else if (settings->has_default_url)
            add_hint(target, target->failure, finding);
        else
            search_add_lack(&finding->search, target->url, target->failure,
                            target->failure_is_ours);
    }
}
