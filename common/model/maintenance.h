#pragma once

/* What an operator has asked of a Node or an Instance, through its annotations. */

#include "common/json/json.h"

#define DEFAULT_SCORE 50

/* Each includes the one before. */
enum maintenance_state {
    MAINTENANCE_AVAILABLE,
    MAINTENANCE_CORDONED,
    MAINTENANCE_DRAINING,
    MAINTENANCE_STATE_COUNT,
};

struct maintenance {
    enum maintenance_state state;
    int score;
    char *problem; /* names each annotation that is ignored; NULL if none is */
};

/* The caller frees `problem`. */
struct maintenance maintenance_read(const struct json *annotations);
const char *maintenance_state_name(enum maintenance_state state);
