/* `vigla-agent --dry-run FILE`: runs each Configuration's discovery once, with no cluster. */
#pragma once

#include "agent/settings.h"

/* Returns the exit code: 1 if some discovery failed. Fails, with -1, if the file is unusable. */
int dry_run(struct event_base *loop, const struct agent_settings *settings, const char *path,
            struct error *err);
