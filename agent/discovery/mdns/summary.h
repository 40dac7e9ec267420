/* Makes a finding of the services that were heard. No I/O. */
#pragma once

#include "agent/discovery/mdns/services.h"

/* `interfaces` names those that the queries go out on. While there is a `problem` with some, or
 * else NULL, silence is no evidence. */
void mdns_summarize(const struct mdns_services *services, const char *interfaces,
                    const char *problem, struct finding *finding);
