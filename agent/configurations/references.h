/* Reads the Secrets and ConfigMaps that one Configuration refers to, and reads them again twice a
 * minute. It does not watch them: that would take the right to list a namespace's Secrets. */
#pragma once

#include "agent/agent.h"
#include "agent/discovery/properties.h"

struct references;

enum resolution {
    RESOLUTION_FAILED = -1,
    RESOLUTION_DONE,
    RESOLUTION_PENDING,
};

/* `changed` means that references_resolve may have another answer now. */
struct references *references_new(struct agent *agent, void (*changed)(void *context),
                                  void *context);
void references_free(struct references *references);

/* From what has been read so far. It starts to read what is missing, and forgets what is unused. */
enum resolution references_resolve(struct references *references,
                                   const struct configuration *configuration,
                                   struct properties *ret, struct error *err);
