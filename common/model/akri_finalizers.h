#pragma once

/* Akri's agents put their node's bare name as a finalizer on Configurations and Instances. With
 * those agents gone, such an object would never finish deleting. */

#include "common/json/json.h"

struct akri_finalizers {
    struct strlist all;     /* the object's, whoever has set them */
    struct strlist certain; /* those that are Akri's even if no Node has the name */
};

/* NULL if none can be Akri's. */
struct akri_finalizers *akri_finalizers_read(const struct json *object);
void akri_finalizers_free(struct akri_finalizers *finalizers);
