#include "agent/discovery/udev/rule.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/buffer.h"
#include "common/base/text.h"

#define EXCERPT_BYTES 60

/* Where Akri takes a field's value as a regular expression. */
enum regex_use {
    REGEX_NEVER,
    REGEX_IF_NEGATED,
    REGEX_ALWAYS,
};

static const struct field_syntax {
    const char *name;
    enum udev_field field;
    bool searches_ancestors;
    enum regex_use regex;
} fields[] = {
    { "SUBSYSTEM", FIELD_SUBSYSTEM, false, REGEX_NEVER },
    { "SUBSYSTEMS", FIELD_SUBSYSTEM, true, REGEX_ALWAYS },
    { "KERNEL", FIELD_KERNEL, false, REGEX_IF_NEGATED },
    { "KERNELS", FIELD_KERNEL, true, REGEX_ALWAYS },
    { "DRIVER", FIELD_DRIVER, false, REGEX_ALWAYS },
    { "DRIVERS", FIELD_DRIVER, true, REGEX_ALWAYS },
    { "ATTR", FIELD_ATTR, false, REGEX_NEVER },
    { "ATTRS", FIELD_ATTR, true, REGEX_ALWAYS },
    { "TAG", FIELD_TAG, false, REGEX_IF_NEGATED },
    { "TAGS", FIELD_TAG, true, REGEX_ALWAYS },
    { "ENV", FIELD_ENV, false, REGEX_IF_NEGATED },
    { "DEVPATH", FIELD_DEVPATH, false, REGEX_IF_NEGATED },
    { "SYMLINK", FIELD_SYMLINK, false, REGEX_NEVER },
};

void udev_rule_done(struct udev_rule *rule)
{
    for (size_t i = 0; i < rule->term_count; i++) {
        free(rule->terms[i].key);
        free(rule->terms[i].value);
        pattern_free(rule->terms[i].pattern);
    }
    free(rule->terms);
    *rule = (struct udev_rule){ 0 };
}

static void skip_space(const char **cursor)
{
    while (isspace((unsigned char)**cursor))
        (*cursor)++;
}

static bool accept(const char **cursor, const char *token)
{
    skip_space(cursor);
    if (!text_starts_with(*cursor, token))
        return false;

    *cursor += strlen(token);
    return true;
}

static int expected(const char *what, const char *cursor, struct error *err)
{
    cleanup_free char *rest = text_printable(cursor, EXCERPT_BYTES);

    if (*cursor == '\0')
        return error_set(err, "expected %s, but the rule ends", what);
    return error_set(err, "expected %s at '%s'", what, rest);
}

/* The text up to `end`, which is consumed too. The caller owns it; NULL if there is no `end`. */
static char *take_until(const char **cursor, char end)
{
    const char *stop = strchr(*cursor, end);

    if (!stop)
        return NULL;

    char *text = xstrndup(*cursor, (size_t)(stop - *cursor));
    *cursor = stop + 1;
    return text;
}

static const struct field_syntax *parse_field(const char **cursor, struct error *err)
{
    size_t length = 0;

    skip_space(cursor);
    while (isalnum((unsigned char)(*cursor)[length]) || (*cursor)[length] == '_')
        length++;
    if (length == 0) {
        expected("a field such as KERNEL", *cursor, err);
        return NULL;
    }

    cleanup_free char *name = xstrndup(*cursor, length);
    cleanup_buffer struct buffer known = { 0 };
    *cursor += length;
    for (size_t i = 0; i < ARRAY_LEN(fields); i++) {
        if (text_equal(fields[i].name, name))
            return &fields[i];
        buffer_separate(&known, ", ");
        buffer_add(&known, fields[i].name);
    }

    error_set(err, "%s is not a field that a rule can match; expected one of %s", name,
              buffer_text(&known));
    return NULL;
}

static int parse_key(const char **cursor, const char *field, char **ret, struct error *err)
{
    if (!accept(cursor, "{"))
        return error_set(err, "%s needs a key, as in %s{name}", field, field);

    cleanup_free char *key = take_until(cursor, '}');
    if (!key || strchr(key, '"'))
        return error_set(err, "%s{ has no closing }", field);

    *ret = text_trimmed(key);
    return text_is_empty(*ret) ? error_set(err, "%s{} has an empty key", field) : 0;
}

static int parse_term(const char **cursor, struct udev_term *term, struct error *err)
{
    const struct field_syntax *syntax = parse_field(cursor, err);

    if (!syntax)
        return -1;

    term->field = syntax->field;
    term->searches_ancestors = syntax->searches_ancestors;
    if ((term->field == FIELD_ATTR || term->field == FIELD_ENV) &&
        parse_key(cursor, syntax->name, &term->key, err) < 0)
        return -1;

    term->negated = accept(cursor, "!=");
    if (!term->negated && !accept(cursor, "=="))
        return expected("== or != (a rule only matches, and cannot assign)", *cursor, err);
    if (!accept(cursor, "\""))
        return expected("a value in double quotes", *cursor, err);

    cleanup_free char *value = take_until(cursor, '"');
    if (!value)
        return error_set(err, "the value of %s has no closing quote", syntax->name);

    bool also_regex =
        syntax->regex == REGEX_ALWAYS || (syntax->regex == REGEX_IF_NEGATED && term->negated);
    term->pattern = pattern_new(value, also_regex, err);
    term->name = syntax->name;
    term->value = STEAL(value);
    return term->pattern ? 0 : -1;
}

/* Terms up to the end, or up to a missing comma. */
static int parse_terms(const char **cursor, struct udev_rule *rule, struct error *err)
{
    for (skip_space(cursor); **cursor != '\0'; skip_space(cursor)) {
        if (parse_term(cursor, ARRAY_APPEND(rule->terms, rule->term_count), err) < 0)
            return -1;
        if (!accept(cursor, ","))
            break;
    }
    return 0;
}

static void note_ored_properties(const struct udev_rule *rule, struct strlist *notes)
{
    for (size_t i = 0; i < rule->term_count; i++) {
        for (size_t k = 0; k < i; k++) {
            const struct udev_term *a = &rule->terms[k];
            const struct udev_term *b = &rule->terms[i];

            if (udev_terms_are_alternatives(a, b) && !text_equal(a->key, b->key)) {
                strlist_addf(notes,
                             "as in Akri, either of ENV{%s} and ENV{%s} is enough for a "
                             "match; use ATTRS to require both",
                             a->key, b->key);
                return;
            }
        }
    }
}

int udev_rule_parse(const char *text, struct udev_rule *ret, struct strlist *notes,
                    struct error *err)
{
    const char *cursor = text;

    if (parse_terms(&cursor, ret, err) < 0)
        return -1;

    if (*cursor != '\0') {
        cleanup_free char *rest = text_printable(cursor, EXCERPT_BYTES);
        strlist_addf(notes,
                     "a udev rule lacks a comma before '%s', so, as in Akri, the rest of it "
                     "is ignored",
                     rest);
    }
    while (*cursor != '\0') {
        CLEANUP(udev_rule_done) struct udev_rule ignored = { 0 };

        if (parse_terms(&cursor, &ignored, err) < 0)
            return -1;
    }

    note_ored_properties(ret, notes);
    return 0;
}

bool udev_terms_are_alternatives(const struct udev_term *a, const struct udev_term *b)
{
    if (a->field != b->field || a->negated || b->negated || a->searches_ancestors ||
        b->searches_ancestors)
        return false;

    /* This is how libudev's enumerator combines its filters, and Akri leaves these to it. */
    return a->field == FIELD_SUBSYSTEM || a->field == FIELD_KERNEL || a->field == FIELD_ENV ||
           (a->field == FIELD_ATTR && text_equal(a->key, b->key));
}

bool udev_term_needs_database(const struct udev_term *term)
{
    return term->field == FIELD_ENV || term->field == FIELD_TAG || term->field == FIELD_SYMLINK;
}

bool udev_rule_is_blind_without_database(const struct udev_rule *rule)
{
    for (size_t i = 0; i < rule->term_count; i++) {
        const struct udev_term *term = &rule->terms[i];

        /* The kernel has properties of its own, but none of that name. */
        if (!term->negated && udev_term_needs_database(term) &&
            (term->field != FIELD_ENV || text_starts_with(term->key, "ID_")))
            return true;
    }
    return false;
}
