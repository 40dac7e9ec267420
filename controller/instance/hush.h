/* Holds back the status writes that only tell of a large roll's progress. Each costs the API server
 * more than replacing the Pod does, so they would set the pace. A fault is never held back. */
#pragma once

#include "common/kube/workqueue.h"
#include "common/model/instance.h"

struct hush;

enum urgency {
    URGENCY_NOW,
    URGENCY_BEING_REPLACED,
    URGENCY_STAYS_READY,
};

/* Pure. */
enum urgency hush_urgency(const struct instance_status *stored,
                          const struct instance_status *computed);

/* Keys that it has held back come back into the queue. */
struct hush *hush_new(struct event_base *loop, struct workqueue *queue);
void hush_free(struct hush *hush);

/* A Configuration with so many Instances was edited, or gives out turns. */
void hush_note_roll(struct hush *hush, size_t instances);

/* Call with each plan. Returns whether its status write is to wait. */
bool hush_holds(struct hush *hush, const char *key, size_t instances, enum urgency urgency);
void hush_forget(struct hush *hush, const char *key);
