#pragma once

/* A line of the tree, and its two forms of output. Pure. */

#include "cli/terminal.h"

/* Owns all that it points to. The root has only children. */
struct branch {
    const char *type; /* static, or borrowed from a cache */
    char *id;
    char *name;
    char *label; /* how the text shows the name */
    char *description;
    struct json *metadata;
    enum health health;
    bool is_outdated;
    bool has_remark;    /* healthy or not, it is never folded */
    int64_t created_ms; /* 0 if it is not known */
    int64_t updated_ms;

    struct branch **children;
    size_t child_count;
};

void branch_done(struct branch *branch);
/* The child starts with empty metadata and no description. */
struct branch *branch_add(struct branch *parent, const char *type, const char *id,
                          const char *name);
/* Adds a clause to the description. */
void branch_describe(struct branch *branch, const char *format, ...) PRINTF_LIKE(2, 3);

/* The caller owns both results. */
char *branches_to_text(const struct branch *root, bool in_colour);
char *branches_to_json(const struct branch *root);
