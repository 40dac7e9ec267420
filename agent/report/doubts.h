/* Which of its doubts a node tells the controller, in its record. Pure.
 *
 * A doubt that is told holds the member's deadline, and keeps Healthy from counting this node. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* About one Instance that this node is a member of. Everything in it is borrowed. */
struct doubt_snapshot {
    bool is_seen;
    bool is_in_healthy_nodes;
    const char *doubt;    /* the handler's, or NULL */
    bool is_only_untried; /* that is no fault: its turn has not come */
    int64_t doubted_for_ms;
    const char *write_problem; /* why the Instance cannot be written, or NULL */
    const char *told;          /* the last result, or NULL */
};

/* The cause to tell, or NULL. */
const char *doubt_to_tell(const struct doubt_snapshot *snapshot, int64_t patience_ms);
