/* What is known of one configured URL, and of the servers that it has listed. No I/O. */
#pragma once

#include "agent/discovery/handler.h"
#include "agent/discovery/opcua/find_servers.h"
#include "agent/discovery/opcua/settings.h"
#include "common/base/table.h"

/* How well a server's advertised URL leads to it, from worst to best. Akri and the first release
 * took that URL as the id, so this decides who may keep an Instance of theirs. */
enum claim {
    CLAIM_NONE,
    CLAIM_UNRESOLVED, /* not on this node, but it may on the one that has made the Instance */
    CLAIM_UNTRIED,
    CLAIM_SAME_APPLICATION, /* or a clone of it */
    CLAIM_SAME_ADDRESS,
};

struct server {
    char *id;
    char *advertised; /* may be NULL */
    char *uri;
    char *name;
    bool is_direct;
    char *peer; /* where it answers, if it is direct */

    bool is_admitted;
    bool is_listed; /* by the last answer, if the URL still answers */
    enum answer answer;
    char *cause; /* unless it is seen */

    enum claim claim;
    int failed_claims;
};

struct target {
    char *url;
    struct table servers; /* by id */
    bool has_answered;    /* until then we do not know what it lists */
    char *failure;        /* of the last call, with the URL */
    bool failure_is_ours;
    struct strlist notes;
};

struct target *target_new(const char *url);
void target_free(void *target);

/* Each returns whether anything has changed. */
bool target_answered(struct target *target, const struct find_servers_result *result,
                     const struct opcua_settings *settings, const struct strlist *own_hosts);
bool target_failed(struct target *target, const struct net_failure *failure);

/* Drops the servers that are no longer listed and have no Instance; returns whether any. */
bool target_prune(struct target *target, const struct handler_host *host);

/* Whether it has a server that is seen or has an Instance, as far as we can tell. */
bool target_is_known(const struct target *target, const struct handler_host *host);

/* Whether the server has an Instance, under its id or under its advertised URL. */
bool server_is_known(const struct server *server, const struct handler_host *host);

/* The URL at which the server itself should be asked now, or NULL. It is borrowed. */
const char *server_url_to_ask(const struct server *server, const struct handler_host *host);

/* Takes the result of that call. Returns whether anything has changed. */
bool server_asked(struct server *server, const char *url, const struct find_servers_result *result);
