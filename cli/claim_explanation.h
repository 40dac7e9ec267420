/* The lines of `why` for a ResourceClaim. Pure. */
#pragma once

#include "cli/site.h"

struct claim_site {
    struct site site;
    const struct json *slices; /* lists; each NULL if it cannot be read */
    const struct json *claims;
};

void explain_claim(const struct json *claim, const struct claim_site *site, struct strlist *lines);
