#include "agent/discovery/opcua/summary.h"

#include <stdlib.h>

#include "agent/protocols/opcua/url.h"
#include "common/base/text.h"

#define URL_PROPERTY "OPCUA_DISCOVERY_URL"

struct summary {
    const struct handler_host *host;
    struct finding *finding;

    /* Each holds borrowed servers. */
    struct table claimants; /* by advertised URL: the first with the best claim to it */
    struct table contested; /* by advertised URL, if several have a claim to it */
    struct table direct;    /* by identity */
    struct table seen;      /* by id, and by former id */
    struct table absent;    /* likewise */
};

static bool is_known(const struct summary *summary, const char *id)
{
    return summary->host->is_known(summary->host, id, true);
}

/* The URI alone is often a factory's default. The caller owns the result. */
static char *identity(const struct server *server)
{
    return xasprintf("%s\n%s", server->uri, text_or(server->advertised, ""));
}

/* One that has an Instance under its id keeps that. */
static bool wants_advertised_url(const struct summary *summary, const struct server *server)
{
    return server->claim != CLAIM_NONE &&
           (text_equal(server->id, server->advertised) || !is_known(summary, server->id));
}

static void survey(struct summary *summary, struct server *server)
{
    if (!server->is_admitted)
        return;

    if (server->is_direct) {
        cleanup_free char *key = identity(server);
        table_put(&summary->direct, key, server);
    }
    if (!wants_advertised_url(summary, server))
        return;

    const struct server *rival = table_get(&summary->claimants, server->advertised);
    if (rival)
        table_put(&summary->contested, server->advertised, server);
    if (!rival || server->claim > rival->claim)
        table_put(&summary->claimants, server->advertised, server);
}

/* The id under which Akri or the first release may have made it a working Instance, or NULL.
 * The caller owns the result. */
static char *former_id(const struct summary *summary, const struct target *target,
                       const struct server *server)
{
    if (is_known(summary, server->id))
        return NULL;

    /* They took the URL that had answered if the advertised name did not resolve. */
    if (text_equal(server->id, server->advertised)) {
        cleanup_free char *reached = opcua_url_as_reached(target->url, server->advertised);
        return server->is_direct && is_known(summary, reached) ? STEAL(reached) : NULL;
    }
    if (server->claim == CLAIM_NONE)
        return NULL;

    /* One that is yet to be tried may turn out to have the best claim. */
    bool may_keep = server->claim == CLAIM_UNTRIED || server->claim == CLAIM_SAME_ADDRESS ||
                    table_get(&summary->claimants, server->advertised) == server;
    return may_keep ? xstrdup(server->advertised) : NULL;
}

/* A server that is both configured and listed by a discovery server is one device. */
static bool yields_to_direct(const struct summary *summary, const struct server *server)
{
    cleanup_free char *key = identity(server);

    if (server->is_direct || is_known(summary, server->id))
        return false;
    return summary->finding->is_partial || table_get(&summary->direct, key);
}

static void add_seen(struct summary *summary, struct server *server, const char *former)
{
    if (table_get(&summary->seen, server->id) || yields_to_direct(summary, server))
        return;

    struct device *device = device_list_add(&summary->finding->devices, server->id);
    device->shared = true;
    strmap_set(&device->properties, URL_PROPERTY, server->id);
    table_put(&summary->seen, server->id, server);
    if (former)
        strmap_set(&device_set_former(device, former)->properties, URL_PROPERTY, former);
}

/* If two URLs disagree, "could not tell" stands. */
static void note_absent(struct summary *summary, const char *id, struct server *server)
{
    if (!table_get(&summary->absent, id) || server->answer == ANSWER_CANNOT_TELL)
        table_put(&summary->absent, id, server);
}

/* Several servers share an Instance from before, which must go to the one that its URL leads to. */
static bool awaits_trial(const struct summary *summary, const struct server *server,
                         const char *former)
{
    return former && server->claim == CLAIM_UNTRIED && table_get(&summary->contested, former) &&
           is_known(summary, former);
}

static void add_servers(struct summary *summary, const struct target *target)
{
    TABLE_FOREACH(each, &target->servers) {
        struct server *server = table_value(each);
        cleanup_free char *former = former_id(summary, target, server);

        if (server->answer == ANSWER_SEEN && awaits_trial(summary, server, former)) {
            cleanup_free char *cause = xasprintf(
                "several servers advertise %s, and it is not yet known which is there", former);

            finding_cannot_tell(summary->finding, former, true, cause);
            continue;
        }
        if (server->answer == ANSWER_SEEN) {
            add_seen(summary, server, former);
            continue;
        }
        if (server->is_admitted || is_known(summary, server->id))
            note_absent(summary, server->id, server);
        if (former && is_known(summary, former))
            note_absent(summary, former, server);
    }
}

static void add_absences(struct summary *summary)
{
    TABLE_FOREACH(each, &summary->absent) {
        const struct server *server = table_value(each);

        if (table_get(&summary->seen, table_key(each)))
            continue;
        if (server->answer == ANSWER_CANNOT_TELL)
            finding_cannot_tell(summary->finding, table_key(each), true, server->cause);
        else
            finding_not_seen(summary->finding, table_key(each), true, server->cause);
    }
}

/* Its failure counts against a server at that very URL. Any other may be one that it lists. */
static void add_unanswered(struct summary *summary, const struct target *target)
{
    struct net_failure failure = { target->failure, target->failure_is_ours };
    cleanup_free char *with_slash = xasprintf("%s/", target->url);
    const char *const ids[] = { target->url, with_slash };

    for (size_t i = 0; i < ARRAY_LEN(ids); i++) {
        if (is_known(summary, ids[i]) && !table_get(&summary->seen, ids[i]) &&
            !table_get(&summary->absent, ids[i]))
            finding_not_reached(summary->finding, ids[i], true, &failure);
    }

    cleanup_free char *doubt =
        xasprintf("%s, so the servers that it lists are not known", target->failure);
    finding_doubt_rest(summary->finding, doubt);
}

void opcua_summarize(const struct table *targets, const struct handler_host *host,
                     struct finding *finding)
{
    struct summary summary = { .host = host, .finding = finding };

    TABLE_FOREACH(each, targets) {
        const struct target *target = table_value(each);

        TABLE_FOREACH(listed, &target->servers)
            survey(&summary, table_value(listed));
    }
    TABLE_FOREACH(each, targets)
        add_servers(&summary, table_value(each));
    add_absences(&summary);

    TABLE_FOREACH(each, targets) {
        const struct target *target = table_value(each);

        strlist_add_all(&finding->notes, &target->notes);
        if (target->failure)
            strlist_add(&finding->notes, target->failure);
        if (target->failure && !target->has_answered)
            add_unanswered(&summary, target);
    }

    table_done(&summary.claimants, NULL);
    table_done(&summary.contested, NULL);
    table_done(&summary.direct, NULL);
    table_done(&summary.seen, NULL);
    table_done(&summary.absent, NULL);
}
