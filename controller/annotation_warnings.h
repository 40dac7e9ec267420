#pragma once

/* Warns of a vigla/state or vigla/score that is ignored. */

#include "controller/controller.h"

/* old_problem is that of the object's last version. Either may be NULL. */
void annotations_review(struct controller *controller, struct event_subject subject,
                        const char *old_problem, const char *problem);
/* For a controller that has just become active: none may have been when they were set. */
void annotations_review_all(struct controller *controller);
