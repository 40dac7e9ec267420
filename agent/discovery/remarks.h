/* Makes one note of what there is to say about many devices. The same remarks give the same note,
 * in whatever order they come. */
#pragma once

#include "common/base/strlist.h"

struct remark {
    char *cause;
    char *address;
};

/* Zeroed is empty. */
struct remarks {
    struct remark *items;
    size_t count;
};

#define cleanup_remarks CLEANUP(remarks_done)

void remarks_done(struct remarks *remarks);
void remarks_add(struct remarks *remarks, const char *address, const char *cause);

/* Adds "heading: address, address (cause), address (cause)", unless there are no remarks. What
 * does not fit into a note is counted. */
void remarks_to_note(struct remarks *remarks, const char *heading, struct strlist *notes);
