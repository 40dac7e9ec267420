/* Keeps each Configuration's History. It follows the stored statuses on a queue of its own, so
 * that no status ever waits for it. */
#pragma once

#include "controller/runtime/reconciler.h"

struct history_keeper;

/* It starts paused. */
struct history_keeper *history_keeper_new(const struct reconciler_environment *environment);
void history_keeper_free(struct history_keeper *keeper);
void history_keeper_set_paused(struct history_keeper *keeper, bool is_paused);
