#include "agent/discovery/opcua/target.h"

#include <stdlib.h>

#include "agent/discovery/opcua/listing.h"
#include "common/base/text.h"

#define MAX_SERVERS_PER_URL 1000
#define MAX_NAME_BYTES 100
#define MAX_URI_BYTES 1000
#define MAX_NOTES_PER_URL 3

/* An Instance is not given up for one call that came at a bad moment. */
#define CLAIM_TRIES 3

static void server_free(void *value)
{
    struct server *server = value;

    free(server->id);
    free(server->advertised);
    free(server->uri);
    free(server->name);
    free(server->peer);
    free(server->cause);
    free(server);
}

struct target *target_new(const char *url)
{
    struct target *target = NEW(struct target);

    target->url = xstrdup(url);
    return target;
}

void target_free(void *target)
{
    struct target *freed = target;

    table_done(&freed->servers, server_free);
    strlist_done(&freed->notes);
    free(freed->failure);
    free(freed->url);
    free(freed);
}

/* Returns whether that is news. */
static bool set_answer(struct server *server, enum answer answer, const char *cause)
{
    if (server->answer == answer && failure_causes_are_alike(server->cause, cause))
        return false;

    server->answer = answer;
    text_replace(&server->cause, cause);
    return true;
}

static bool set_failure(struct server *server, const char *cause, bool is_ours)
{
    return set_answer(server, is_ours ? ANSWER_CANNOT_TELL : ANSWER_NOT_SEEN, cause);
}

static void add_note(struct target *target, const char *note)
{
    if (target->notes.count < MAX_NOTES_PER_URL)
        strlist_add_once(&target->notes, note);
}

static bool admit(struct target *target, struct server *server,
                  const struct application *application, const struct opcua_settings *settings)
{
    server->is_admitted = false;
    if (!filter_admits(&settings->names, application->name)) {
        cleanup_free char *cause =
            xasprintf("applicationNames leaves out \"%s\" at %s", server->name, target->url);
        return set_answer(server, ANSWER_NOT_SEEN, cause);
    }

    if (application->type == APPLICATION_CLIENT_AND_SERVER &&
        !settings->includes_client_and_server) {
        cleanup_free char *cause =
            xasprintf("\"%s\" at %s is left out because its type is ClientAndServer; set "
                      "includeClientAndServer: true to admit it",
                      server->name, target->url);

        /* The unknown key may be that setting, misspelt. */
        add_note(target, cause);
        return set_failure(server, cause, settings->has_unknown_keys);
    }

    server->is_admitted = true;
    return set_answer(server, ANSWER_SEEN, NULL);
}

/* Returns whether that is news. */
static bool describe(struct server *server, const struct entry *entry, const char *peer)
{
    cleanup_free char *uri = text_printable(entry->application->uri, MAX_URI_BYTES);
    cleanup_free char *name = text_printable(entry->application->name, MAX_NAME_BYTES);
    bool has_moved = !server->uri || !text_equal(server->advertised, entry->advertised);

    text_replace(&server->uri, uri);
    text_replace(&server->name, name);
    text_replace(&server->advertised, entry->advertised);
    text_replace(&server->peer, entry->is_direct ? peer : NULL);
    server->is_direct = entry->is_direct;
    server->is_listed = true;
    if (!has_moved)
        return false;

    server->failed_claims = 0;
    if (!server->advertised)
        server->claim = CLAIM_NONE;
    else if (!text_equal(server->advertised, server->id))
        server->claim = CLAIM_UNTRIED;
    else
        server->claim = server->is_direct ? CLAIM_SAME_ADDRESS : CLAIM_NONE;
    return true;
}

static bool take_entry(struct target *target, const struct entry *entry, const char *peer,
                       const struct opcua_settings *settings)
{
    const struct application *application = entry->application;

    if (application->type != APPLICATION_SERVER &&
        application->type != APPLICATION_CLIENT_AND_SERVER)
        return false;

    if (!entry->id) {
        cleanup_free char *name = text_printable(application->name, MAX_NAME_BYTES);
        cleanup_free char *note = xasprintf(
            "\"%s\", which %s lists, is left out because it has no opc.tcp URL", name, target->url);

        if (filter_admits(&settings->names, application->name))
            add_note(target, note);
        return false;
    }

    struct server *server = table_get(&target->servers, entry->id);
    if (!server) {
        server = NEW(struct server);
        server->id = xstrdup(entry->id);
        table_put(&target->servers, server->id, server);
    }

    /* Of several applications at one URL, any that is admitted will do. */
    if (server->is_listed && server->is_admitted)
        return false;

    bool has_moved = describe(server, entry, peer);
    return admit(target, server, application, settings) || has_moved;
}

static bool take_listing(struct target *target, const struct listing *listing, const char *peer,
                         const struct opcua_settings *settings)
{
    cleanup_free char *gone = xasprintf("%s answers, but no longer lists it", target->url);
    bool has_changed = false;

    TABLE_FOREACH(each, &target->servers) {
        struct server *server = table_value(each);
        server->is_listed = false;
    }
    for (size_t i = 0; i < listing->count; i++)
        has_changed |= take_entry(target, &listing->entries[i], peer, settings);

    /* The others are asked themselves: a discovery server forgets them when it restarts. */
    TABLE_FOREACH(each, &target->servers) {
        struct server *server = table_value(each);

        if (!server->is_listed && server->is_direct)
            has_changed |= set_answer(server, ANSWER_NOT_SEEN, gone);
    }
    return has_changed;
}

bool target_answered(struct target *target, const struct find_servers_result *result,
                     const struct opcua_settings *settings, const struct strlist *own_hosts)
{
    if (result->answer->application_count > MAX_SERVERS_PER_URL) {
        cleanup_free char *cause = xasprintf(
            "it lists more than the agent's limit of %d applications", MAX_SERVERS_PER_URL);
        return target_failed(target, &(struct net_failure){ cause, .is_ours = true });
    }

    cleanup_listing struct listing listing = { 0 };
    cleanup_free char *earlier_notes = strlist_join(&target->notes, "\n");
    bool has_changed = !target->has_answered || target->failure;

    target->has_answered = true;
    text_replace(&target->failure, NULL);
    strlist_done(&target->notes);
    listing_read(result->answer, own_hosts, &listing);
    has_changed |= take_listing(target, &listing, result->peer, settings);

    cleanup_free char *notes = strlist_join(&target->notes, "\n");
    return has_changed || !text_equal(notes, earlier_notes);
}

bool target_failed(struct target *target, const struct net_failure *failure)
{
    cleanup_free char *cause = xasprintf("cannot ask %s: %s", target->url, failure->cause);
    bool has_changed = !failure_causes_are_alike(cause, target->failure);

    if (has_changed)
        text_replace(&target->failure, cause);
    target->failure_is_ours = failure->is_ours;
    strlist_done(&target->notes);
    TABLE_FOREACH(each, &target->servers) {
        struct server *server = table_value(each);

        server->is_listed = false;
        if (server->is_direct && server->is_admitted)
            has_changed |= set_failure(server, cause, failure->is_ours);
    }
    return has_changed;
}

bool server_is_known(const struct server *server, const struct handler_host *host)
{
    return host->is_known(host, server->id, true) ||
           (server->advertised && host->is_known(host, server->advertised, true));
}

bool target_prune(struct target *target, const struct handler_host *host)
{
    size_t count = table_count(&target->servers);

    /* While the URL is away, its last list is all that we have. */
    if (target->failure)
        return false;

    TABLE_FOREACH(each, &target->servers) {
        struct server *server = table_value(each);

        if (!server->is_listed && !server_is_known(server, host))
            server_free(table_remove(&target->servers, server->id));
    }
    return table_count(&target->servers) < count;
}

bool target_is_known(const struct target *target, const struct handler_host *host)
{
    TABLE_FOREACH(each, &target->servers) {
        const struct server *server = table_value(each);

        if (server->answer == ANSWER_SEEN || server_is_known(server, host))
            return true;
    }

    cleanup_free char *with_slash = xasprintf("%s/", target->url);
    return host->is_known(host, target->url, true) || host->is_known(host, with_slash, true);
}

const char *server_url_to_ask(const struct server *server, const struct handler_host *host)
{
    if (!server->is_admitted)
        return NULL;

    bool has_own_instance = host->is_known(host, server->id, true);
    if (server->is_listed)
        return server->claim == CLAIM_UNTRIED && !has_own_instance ? server->advertised : NULL;
    return server->is_direct ? NULL : server->id;
}

static bool is_in_answer(const struct server *server, const struct conversation *answer)
{
    for (size_t i = 0; answer && i < answer->application_count; i++) {
        cleanup_free char *uri = text_printable(answer->applications[i].uri, MAX_URI_BYTES);

        if (text_equal(uri, server->uri))
            return true;
    }
    return false;
}

static enum claim weigh_claim(struct server *server, const struct find_servers_result *result)
{
    if (server->peer && text_equal(server->peer, result->peer))
        return CLAIM_SAME_ADDRESS;
    if (is_in_answer(server, result->answer))
        return CLAIM_SAME_APPLICATION;
    if (result->failure.is_ours)
        return CLAIM_UNTRIED;
    if (result->is_unresolved)
        return CLAIM_UNRESOLVED;
    return ++server->failed_claims < CLAIM_TRIES ? CLAIM_UNTRIED : CLAIM_NONE;
}

bool server_asked(struct server *server, const char *url, const struct find_servers_result *result)
{
    if (server->is_listed && server->claim == CLAIM_UNTRIED &&
        text_equal(url, server->advertised)) {
        server->claim = weigh_claim(server, result);
        return true;
    }

    /* Its URL's own answer or failure has overtaken this call. */
    if (server->is_listed || server->is_direct || !text_equal(url, server->id))
        return false;
    if (is_in_answer(server, result->answer))
        return set_answer(server, ANSWER_SEEN, NULL);

    cleanup_free char *cause = result->answer
                                   ? xasprintf("another application answers at %s", url)
                                   : xasprintf("cannot ask %s: %s", url, result->failure.cause);
    return set_failure(server, cause, result->failure.is_ours);
}
