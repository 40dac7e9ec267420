#pragma once

/* Builds the tree from what has been listed. Pure. */

#include "cli/branch.h"
#include "common/base/table.h"

/* Everything in it is borrowed, and must outlive the tree. The tables are those of caches. */
struct tree_snapshot {
    const struct table *configurations;
    const struct table *instances;
    const struct table *services; /* those of Configurations */
    const struct table *nodes;
    int64_t now_wall_ms; /* 0 shows deadlines, and not the time that is left */

    const char *name; /* only this Configuration, Instance or device; may be NULL */
    bool only_unready;
    bool shows_namespaces;
};

/* Returns whether anything has the name, be it shown or not. */
bool tree_build(const struct tree_snapshot *snapshot, struct branch *root);
/* Makes one line of each Configuration's Instances that need no attention. */
void tree_fold(struct branch *root);
/* The Instances on which some node is in grace, or does not pass its probes. */
size_t tree_count_troubled(const struct tree_snapshot *snapshot);
