/* A History: the outages of one Configuration and its devices. It has the Configuration's name. */
#pragma once

#include "common/kube/object.h"

/* Owns its strings, none of which is NULL. Times are whole seconds on the wall clock. */
struct outage {
    char *device;   /* its id; empty if the outage is the Configuration's own, or it is not known */
    char *instance; /* empty likewise, and for a device that has never been seen */
    char *reason;
    char *message;
    bool is_fault; /* and not just a broker's restart */
    int64_t start_ms;
    int64_t end_ms; /* 0 while it lasts */
};

/* Zeroed is empty. */
struct outages {
    struct outage *items; /* in the order in which they were noticed */
    size_t count;
};

/* It is read and written whole, and never cached. */
extern const struct resource history_resource;

void outages_done(struct outages *outages);

/* Copies the outage. The result is valid until the next addition or removal. */
struct outage *outages_add(struct outages *outages, const struct outage *outage);
void outages_remove(struct outages *outages, size_t index);

void outages_from_json(const struct json *list, struct outages *ret);
struct json *outages_to_json(const struct outages *outages);
