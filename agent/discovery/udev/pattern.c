#include "agent/discovery/udev/pattern.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

/* A regular expression that backtracks without end must not stall the loop. */
#define MAX_MATCH_STEPS 20000

struct pattern {
    struct strlist globs;
    pcre2_code *regex; /* NULL if the text is only a glob */
    bool is_ambiguous;
    pcre2_match_data *match;
    pcre2_match_context *limits;
};

static bool has_unclosed_bracket(const char *text)
{
    bool is_open = false;

    for (; *text; text++) {
        if (text[0] == '\\' && text[1] != '\0')
            text++;
        else if (*text == '[' || *text == ']')
            is_open = *text == '[';
    }
    return is_open;
}

static int compile_regex(struct pattern *pattern, const char *text, struct error *err)
{
    int problem = 0;
    PCRE2_SIZE offset = 0;

    pattern->regex = pcre2_compile((PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED,
                                   PCRE2_ANCHORED | PCRE2_ENDANCHORED, &problem, &offset, NULL);

    /* A star with nothing before it, as in "*usb*", marks a glob. */
    if (!pattern->regex && problem == PCRE2_ERROR_QUANTIFIER_INVALID)
        return 0;
    if (!pattern->regex) {
        PCRE2_UCHAR why[256]; /* PCRE2's messages have at most 120 characters */

        pcre2_get_error_message(problem, why, sizeof why);
        return error_set(err, "\"%s\" is not a regular expression: %s", text, (const char *)why);
    }

    pattern->match = must_exist(pcre2_match_data_create(1, NULL));
    pattern->limits = must_exist(pcre2_match_context_create(NULL));
    pcre2_set_match_limit(pattern->limits, MAX_MATCH_STEPS);
    return 0;
}

struct pattern *pattern_new(const char *text, bool also_regex, struct error *err)
{
    if (has_unclosed_bracket(text)) {
        error_set(err, "\"%s\" has a [ without its ]", text);
        return NULL;
    }

    struct pattern *pattern = NEW(struct pattern);
    strlist_split(&pattern->globs, text, '|');
    /* To Akri, `|` in a glob is just a character. */
    strlist_add_once(&pattern->globs, text);
    pattern->is_ambiguous = also_regex && strpbrk(text, "*?.[") && !strpbrk(text, "\\()+{^$");
    if (also_regex && compile_regex(pattern, text, err) < 0)
        pattern_free(STEAL(pattern));
    return pattern;
}

void pattern_free(struct pattern *pattern)
{
    if (!pattern)
        return;

    pcre2_match_context_free(pattern->limits);
    pcre2_match_data_free(pattern->match);
    pcre2_code_free(pattern->regex);
    strlist_done(&pattern->globs);
    free(pattern);
}

static bool glob_matches(const struct pattern *pattern, const char *value)
{
    if (!value)
        return strlist_contains(&pattern->globs, "");

    for (size_t i = 0; i < pattern->globs.count; i++) {
        if (fnmatch(pattern->globs.items[i], value, 0) == 0)
            return true;
    }
    return false;
}

bool pattern_matches_as_glob(const struct pattern *pattern, const char *value, bool if_undecided)
{
    if (!pattern->is_ambiguous)
        return pattern_matches(pattern, value, if_undecided);
    return glob_matches(pattern, value);
}

bool pattern_matches(const struct pattern *pattern, const char *value, bool if_undecided)
{
    if (glob_matches(pattern, value))
        return true;
    if (!pattern->regex || !value)
        return false;

    int result = pcre2_match(pattern->regex, (PCRE2_SPTR)value, strlen(value), 0, 0, pattern->match,
                             pattern->limits);
    return result >= 0 || (result != PCRE2_ERROR_NOMATCH && if_undecided);
}

bool pattern_is_ambiguous(const struct pattern *pattern)
{
    return pattern->is_ambiguous;
}

const struct strlist *pattern_globs(const struct pattern *pattern)
{
    return &pattern->globs;
}
