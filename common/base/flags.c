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

int flag_set_parse(const struct flag_set *set, int argc, char *const *argv, struct error *err)
{
    cleanup_free bool *given = xcalloc(set->count, sizeof(bool));

    for (int i = 1; i < argc; i++) {
        const char *word = strcmp(argv[i], "-h") == 0 ? "--help" : argv[i];
        bool has_next = i + 1 < argc;

        if (!text_starts_with(word, "--"))
            return error_set(err, "unexpected argument \"%s\"; see --help", word);

        const char *equals = strchrnul(word, '=');
        cleanup_free char *name = xstrndup(word + 2, (size_t)(equals - word) - 2);
        const struct flag *flag = find(set, name);
        if (!flag)
            return error_set(err, "unknown flag --%s; see --help", name);

        const char *value = NULL;
        if (*equals) {
            value = equals + 1;
        } else if (has_next && !text_starts_with(argv[i + 1], "--")) {
            value = argv[++i];
        } else if (flag->boolean) {
            value = "true";
        } else {
            return error_set(err, "--%s needs a value", name);
        }

        if (store(flag, value, err) < 0)
            return error_wrap(err, "--%s", name);
        given[flag - set->flags] = true;
    }
    return read_environment(set, given, err);
}

void flag_set_print(const struct flag_set *set, FILE *out)
{
    for (size_t i = 0; i < set->count; i++) {
        const struct flag *flag = &set->flags[i];

        fprintf(out, "  --%s", flag->name);
        if (flag->value_name)
            fprintf(out, " %s", flag->value_name);
        fprintf(out, "\n        %s\n", flag->help);
    }
}
