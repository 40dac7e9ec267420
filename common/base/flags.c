#include "common/base/flags.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/base/duration.h"
#include "common/base/text.h"

void flag_set_done(struct flag_set *set)
{
    free(set->flags);
    *set = (struct flag_set){ 0 };
}

void flag_set_add(struct flag_set *set, const struct flag *flags, size_t count)
{
    for (size_t i = 0; i < count; i++)
        *ARRAY_APPEND(set->flags, set->count) = flags[i];
}

static int parse_boolean(const char *text, bool *ret, struct error *err)
{
    if (strcasecmp(text, "true") != 0 && strcasecmp(text, "false") != 0)
        return error_set(err, "\"%s\" is neither true nor false", text);

    *ret = strcasecmp(text, "true") == 0;
    return 0;
}

static int store(const struct flag *flag, const char *value, struct error *err)
{
    if (flag->boolean)
        return parse_boolean(value, flag->boolean, err);

    if (flag->text) {
        *flag->text = value;
        return 0;
    }

    if (duration_parse(value, flag->duration_ms, err) < 0)
        return -1;
    if (*flag->duration_ms < flag->min_ms) {
        cleanup_free char *minimum = duration_format(flag->min_ms);
        return error_set(err, "%s is too short; the minimum is %s", value, minimum);
    }
    return 0;
}

static const struct flag *find(const struct flag_set *set, const char *name)
{
    for (size_t i = 0; i < set->count; i++) {
        if (text_equal(set->flags[i].name, name))
            return &set->flags[i];
    }
    return NULL;
}

static int read_environment(const struct flag_set *set, const bool *given, struct error *err)
{
    for (size_t i = 0; i < set->count; i++) {
        const struct flag *flag = &set->flags[i];
        const char *value = flag->variable && !given[i] ? getenv(flag->variable) : NULL;

        if (!text_is_empty(value) && store(flag, value, err) < 0)
            return error_wrap(err, "%s", flag->variable);
    }
    return 0;
}

static const struct flag *find_letter(const struct flag_set *set, char letter)
{
    for (size_t i = 0; i < set->count; i++) {
        if (letter != '\0' && set->flags[i].letter == letter)
            return &set->flags[i];
    }
    return NULL;
}

/* *ret_value is what the word holds beside the flag's name, or NULL. */
static const struct flag *read_flag(const struct flag_set *set, const char *word,
                                    const char **ret_value, struct error *err)
{
    const char *equals = strchrnul(word, '=');

    if (text_starts_with(word, "--")) {
        cleanup_free char *name = xstrndup(word + 2, (size_t)(equals - word) - 2);
        const struct flag *flag = find(set, name);

        if (!flag)
            error_set(err, "unknown flag --%s; see --help", name);
        *ret_value = *equals ? equals + 1 : NULL;
        return flag;
    }

    for (const char *at = word + 1; word[0] == '-' && find_letter(set, *at); at++) {
        const struct flag *flag = find_letter(set, *at);

        /* Switches may be run together, as in -Aw. */
        if (flag->boolean && at[1] != '\0' && at[1] != '=') {
            *flag->boolean = true;
            continue;
        }

        *ret_value = at[1] == '=' ? at + 2 : text_or(at + 1, NULL);
        return flag;
    }

    error_set(err, "%s \"%s\"; see --help", word[0] == '-' ? "unknown flag" : "unexpected argument",
              word);
    return NULL;
}

int flag_set_parse(const struct flag_set *set, int argc, char *const *argv, struct error *err)
{
    cleanup_free bool *given = xcalloc(set->count, sizeof(bool));

    for (int i = 1; i < argc; i++) {
        const char *value = NULL;

        if (set->words && argv[i][0] != '-') {
            strlist_add(set->words, argv[i]);
            continue;
        }

        const struct flag *flag = read_flag(set, argv[i], &value, err);
        if (!flag)
            return -1;

        bool has_next = i + 1 < argc && !text_starts_with(argv[i + 1], "--");
        if (!value && has_next && !(flag->boolean && set->words))
            value = argv[++i];
        if (!value && !flag->boolean)
            return error_set(err, "--%s needs a value", flag->name);

        if (store(flag, value ? value : "true", err) < 0)
            return error_wrap(err, "--%s", flag->name);
        given[flag - set->flags] = true;
    }
    return read_environment(set, given, err);
}

void flag_set_print(const struct flag_set *set, FILE *out)
{
    for (size_t i = 0; i < set->count; i++) {
        const struct flag *flag = &set->flags[i];

        fprintf(out, "  --%s", flag->name);
        if (flag->letter)
            fprintf(out, ", -%c", flag->letter);
        if (flag->value_name)
            fprintf(out, " %s", flag->value_name);
        fprintf(out, "\n        %s\n", flag->help);
    }
}
