/* Command-line flags: `--flag value` or `--flag=value`, and the last one given wins. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "common/base/error.h"
#include "common/base/strlist.h"

/* Set one of text, duration_ms and boolean. What it points to holds the default. */
struct flag {
    const char *name;       /* without the dashes */
    const char *value_name; /* for the help; NULL for a switch */
    const char *help;
    const char **text; /* borrows from argv */
    int64_t *duration_ms;
    int64_t min_ms;
    bool *boolean;        /* the bare flag means true */
    const char *variable; /* in the environment: it stands in when the flag is not given */
    char letter;          /* for -x, -x value, -xvalue and -x=value; 0 if none */
};

struct flag_set {
    struct flag *flags;
    size_t count;

    /* If set, it gets the words that are not flags, and a switch takes a value only after `=`. */
    struct strlist *words;
};

#define cleanup_flag_set CLEANUP(flag_set_done)

void flag_set_done(struct flag_set *set);
void flag_set_add(struct flag_set *set, const struct flag *flags, size_t count);
int flag_set_parse(const struct flag_set *set, int argc, char *const *argv, struct error *err);
void flag_set_print(const struct flag_set *set, FILE *out);
