/* Kubernetes Events. Nothing ever waits for them. Repeats are folded and a flood is cut, but an
 * object's latest Event always follows in the end, so that its list never ends on a stale one. */
#pragma once

#include "common/kube/client.h"
#include "common/kube/object.h"

struct event_recorder;

struct event_subject {
    const struct resource *resource;
    const struct object *object;
};

/* `instance` tells this process from others of the same controller. */
struct event_recorder *event_recorder_new(struct kube_client *client, const char *controller,
                                          const char *instance);
void event_recorder_free(struct event_recorder *recorder);

void event_record(struct event_recorder *recorder, struct event_subject subject, bool is_warning,
                  const char *reason, const char *note);
