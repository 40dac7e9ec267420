/* An API server in memory, and a clock that stands still until it is moved.
 *
 * A test that uses it gets it in place of common/kube/client.c and of the system's clock, and so
 * runs real informers, queues, timers and writers. Objects are known by plural and name alone, and
 * a label selector only asks for some labels. */
#pragma once

#include "common/kube/client.h"

#define FAKE_API_START "2030-01-01T00:00:00Z"

/* What a client has asked for. `old` and `new` are NULL where there is no such object. */
struct fake_request {
    enum kube_verb verb;
    const char *plural;
    const char *name;
    bool is_status;
    bool is_dry_run;
    bool is_eviction;
    const struct json *body;
    const struct json *old;
    struct json *new;
};

struct fake_admission {
    /* Sees each write, and each read of one object. May change `new`. Returns a refusal or NULL. */
    const char *(*admit)(void *context, const struct fake_request *request);
    void (*stored)(void *context, const struct fake_request *request);
    void *context;
};

/* Sets the wall clock to FAKE_API_START less the lead. */
struct kube_client *fake_api_new(struct fake_admission admission, int64_t lead_ms);
void fake_api_free(struct kube_client *api);

/* Borrowed until it changes. NULL if there is none. */
const struct json *fake_api_get(const struct kube_client *api, const char *plural,
                                const char *name);
const struct json *fake_api_list(const struct kube_client *api, const char *plural);

/* A write by someone else: a merge patch, which may create the object. NULL deletes it. */
void fake_api_edit(struct kube_client *api, const char *plural, const char *name,
                   const struct json *changes);

/* From now on a deleted Pod stays, terminating. */
void fake_api_keep_deleted_pods(struct kube_client *api, bool keeps);

/* Delivers events, runs the timers that are due and answers requests, until nothing is left. */
void fake_api_run(struct kube_client *api);
void fake_api_move_clock(int64_t ms);

/* Any read of Events is answered with the object events/all, which a test may fill with items.
 * Those that are recorded about Pods are kept in the list "podevents". */
int fake_api_event_reads(const struct kube_client *api);
