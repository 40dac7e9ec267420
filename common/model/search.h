/* What one node's look says of the devices that it has not found. */
#pragma once

#include "common/json/json.h"

/* Every agent's record is in the controller's memory, and in each of its heartbeats. */
#define MAX_LACKS_NAMED 50
#define MAX_HINTS 5

/* Something that the details list as required, and that the node does not see. */
struct lack {
    char *id;
    char *cause;
    bool cannot_tell;
};

/* Why a search may have found too little. */
struct hint {
    char *subject; /* the same on each node that has one about it */
    char *text;
    int64_t closeness; /* of two about one subject, the higher tells more */
    bool is_in_vain;   /* the subject, such as a rule, finds nothing on this node */
};

enum search_state {
    SEARCH_UNREPORTED, /* by an agent of the first release */
    SEARCH_RUNNING,
    SEARCH_DONE,
};

/* Zeroed is empty. */
struct search {
    enum search_state state;
    struct lack *lacks;
    size_t lack_count;
    bool has_more_lacks;
    struct hint *hints;
    size_t hint_count;
};

void search_done(struct search *search);

/* These copy what they are given, and cut its texts to size. */
void search_add_lack(struct search *search, const char *id, const char *cause, bool cannot_tell);
void search_add_hint(struct search *search, const struct hint *hint);
void search_copy(const struct search *search, struct search *ret);

const struct lack *search_find_lack(const struct search *search, const char *id);

void search_from_json(const struct json *value, struct search *ret);
struct json *search_to_json(const struct search *search);
