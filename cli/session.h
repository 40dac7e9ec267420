#pragma once

/* One command's connection to the cluster. Its functions run the loop until they have an answer. */

#include "cli/options.h"
#include "common/kube/client.h"
#include "common/kube/informer.h"

struct session {
    const struct options *options;
    const char *namespace; /* from the flag or the context */
    struct kube_config config;
    struct event_base *loop;
    struct kube_client *client;
    int64_t request_timeout_ms; /* 0: the client's default */

    struct informer **informers;
    size_t informer_count;
    struct strlist kept_names; /* for whoever needs one to live as long as the session */
    bool has_news;
    bool has_checked_controller;
    bool is_misused; /* the command has failed because of its arguments */

    /* Of the last reply. The server's time is 0 if it gave none. */
    int status;
    int64_t server_time_ms;
};

#define cleanup_session CLEANUP(session_done)

/* Call session_done even after a failure. */
int session_init(struct session *session, const struct options *options, struct error *err);
void session_done(struct session *session);

/* The namespace that the command is about; NULL for all. */
const char *session_scope(const struct session *session);

/* "namespace x" or "any namespace", for messages. The caller owns the result. */
char *session_describe_scope(const struct session *session);

/* By the API server's clock as of its last reply, if that told it. */
int64_t session_now_ms(const struct session *session);

/* Returns the reply's body, which the caller owns; NULL on failure. */
struct json *session_call(struct session *session, struct kube_request request, struct error *err);
/* The list of items, which the caller owns; NULL on failure. request.path is a collection. */
struct json *session_list(struct session *session, struct kube_request request, struct error *err);

/* After a failed call to a collection: says so in the error if its CRD is missing. Yields -1. */
int session_blame_missing_crd(const struct session *session, const struct resource *resource,
                              struct error *err);

/* Begins to fill a cache that follows the cluster. It lives as long as the session. */
struct informer *session_watch(struct session *session, struct informer_options options);
/* Fails if the first list fails. */
int session_await_list(struct session *session, const struct informer *informer, struct error *err);
/* Returns whether a cache or the state of a watch has changed, within the time or before. */
bool session_await_news(struct session *session, int64_t timeout_ms);
/* Lets the time pass, while the caches go on following. */
void session_pause(struct session *session, int64_t delay_ms);
