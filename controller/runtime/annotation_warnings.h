/* Warns of a vigla/state or vigla/score that is ignored, on a Node or an Instance. */
#pragma once

#include "controller/runtime/reconciler.h"

struct annotation_warnings;

/* The caller frees it, after the informers. */
struct annotation_warnings *annotation_warnings_new(struct informers *informers,
                                                    struct event_recorder *recorder);

/* On becoming active it warns of all: no controller may have been when they were set. */
void annotation_warnings_set_active(struct annotation_warnings *warnings, bool is_active);
