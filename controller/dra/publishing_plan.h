/* The next write that makes what is published agree with what is wanted. Pure. */
#pragma once

#include "common/base/index.h"
#include "common/kube/reply.h"
#include "common/model/dra.h"

/* Without a resource there is nothing to do. */
struct publishing_plan {
    const struct resource *resource;
    enum kube_verb verb;
    const struct object *existing; /* borrowed; NULL for a create */
    struct json *body;             /* the caller's */
};

/* `wanted` is from slices_of, or NULL. `stored` holds struct published. */
struct publishing_plan plan_slices(const struct json *wanted, struct index_bucket stored);

/* For an object that is made once, and never edited. Either may be NULL. */
struct publishing_plan plan_object(const struct resource *resource, const struct json *wanted,
                                   const struct published *stored);
