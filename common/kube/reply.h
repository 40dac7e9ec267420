/* The outcome of one API request. */
#pragma once

#include <stdbool.h>

#include "common/json/json.h"

enum kube_verb {
    KUBE_GET,
    KUBE_LIST,
    KUBE_WATCH,
    KUBE_CREATE,
    KUBE_UPDATE,
    KUBE_JSON_PATCH,
    KUBE_MERGE_PATCH,
    KUBE_DELETE,
    KUBE_APPLY, /* on the server's side; the path must name a fieldManager */
};

enum {
    KUBE_NO_ANSWER = 0, /* none, or half of one: a write may have landed all the same */
    KUBE_UNAUTHORIZED = 401,
    KUBE_FORBIDDEN = 403,
    KUBE_NOT_FOUND = 404,
    KUBE_CONFLICT = 409,
    KUBE_GONE = 410,
    KUBE_INVALID = 422, /* also a JSON Patch whose `test` failed */
    KUBE_TOO_MANY_REQUESTS = 429,
    KUBE_SERVER_ERROR = 500, /* and above */
};

/* Borrowed for the length of the callback. */
struct kube_reply {
    int status;
    const struct json *body; /* NULL unless it was JSON */
    const char *message;     /* why it failed, fit to show; NULL on success */
    int64_t server_time_ms;  /* from its Date header, if the request wants it; else 0 */
};

/* Stands for a patch that succeeded and changed nothing. Going on would repeat it for ever. */
extern const struct kube_reply kube_write_was_dropped;

bool kube_succeeded(const struct kube_reply *reply);

/* Only a Status that names the object proves it gone: a missing CRD or a proxy says 404 too. */
bool kube_object_is_gone(const struct kube_reply *reply);

/* A JSON Patch met another object than it expected: its `test` failed, or a path was missing. */
bool kube_patch_test_failed(const struct kube_reply *reply);

/* Whether the failure is worth a log line of its own. The client reports an outage, once, and a
 * lost race is routine. */
bool kube_failure_is_notable(const struct kube_reply *reply);

/* Whether the server has said no to the write itself, so that trying again at once is in vain. */
bool kube_write_was_refused(enum kube_verb verb, const struct kube_reply *reply);

/* What a PodDisruptionBudget has said against an eviction, in its Status; NULL if none has. */
const char *kube_budget_objection(const struct json *body);
/* The same question, of a message from kube_describe_failure. NULL is fine. */
bool kube_refusal_is_from_budget(const char *message);

/* The message for a failed reply, from its Status or else the start of its text.
 * The caller owns it. */
char *kube_describe_failure(int status, const struct json *body, const char *text);
