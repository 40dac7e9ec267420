#include <stdlib.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/completion.h"
#include "cli/controller_check.h"
#include "cli/terminal.h"
#include "common/base/text.h"
#include "common/base/version.h"
#include "common/kube/dns_name.h"

#define EXIT_USAGE 2

static void print_help(const struct command *only)
{
    cleanup_flag_set struct flag_set flags = { 0 };
    struct options unused = { 0 };

    if (only) {
        printf("Usage: kubectl vigla %s %s\n\n%s\n", only->name, only->arguments, only->summary);
    } else {
        printf("Usage: kubectl vigla COMMAND [FLAGS]\n\n");
        for (const struct command *command = commands; command->name; command++)
            printf("  %s %s\n        %s\n", command->name, command->arguments, command->summary);
    }

    printf("\nFlags:\n");
    options_add_flags(&unused, only ? only->name : NULL, &flags);
    flag_set_print(&flags, stdout);
}

static int parse_for(const char *command, int argc, char **argv, struct options *options,
                     struct error *err)
{
    cleanup_flag_set struct flag_set flags = { 0 };

    options_done(options);
    options_add_flags(options, command, &flags);
    return flag_set_parse(&flags, argc, argv, err);
}

/* *ret is left alone if no command is given. */
static int parse(int argc, char **argv, struct options *options, const struct command **ret,
                 struct error *err)
{
    /* Flags may come before the command, so it takes all of them to find it. */
    if (parse_for(NULL, argc, argv, options, err) < 0)
        return -1;
    if (options->words.count == 0 || text_equal(options->words.items[0], "help"))
        return 0;

    const struct command *command = command_find(options->words.items[0]);
    if (!command)
        return error_set(err, "unknown command \"%s\"; see --help", options->words.items[0]);
    if (parse_for(command->name, argc, argv, options, err) < 0)
        return error_wrap(err, "%s", command->name);

    size_t given = options->words.count - 1;
    if (!options->help && (given < command->min_arguments || given > command->max_arguments))
        return error_set(err, "usage: kubectl vigla %s %s", command->name, command->arguments);
    if (options->output && !text_equal(options->output, "text") && !options_want_json(options))
        return error_set(err, "--output: \"%s\" is neither text nor json", options->output);
    if (!text_is_empty(options->namespace) && !is_dns_label(options->namespace))
        return error_set(err, "--namespace: \"%s\" is not a namespace name", options->namespace);

    *ret = command;
    return 0;
}

static int fail(int exit_code, const struct error *err)
{
    terminal_say(stderr, "error: %s", err->message);
    return exit_code;
}

static int run(const struct command *command, const struct options *options)
{
    struct strlist arguments = { options->words.items + 1, options->words.count - 1 };
    cleanup_session struct session session = { 0 };
    cleanup_error struct error err = { 0 };

    if (!command->run)
        return completion_print_script(arguments.items[0], &err) < 0 ? fail(EXIT_USAGE, &err) : 0;
    if (session_init(&session, options, &err) < 0)
        return fail(EXIT_USAGE, &err);

    bool has_failed = command->run(&session, &arguments, &err) < 0 || terminal_flush(&err) < 0;

    /* Not after an outage, which would only be waited for twice. */
    if (!has_failed || (session.status != KUBE_NO_ANSWER && session.status != KUBE_UNAUTHORIZED))
        controller_check_and_warn(&session);
    if (has_failed)
        return fail(session.is_misused ? EXIT_USAGE : EXIT_FAILURE, &err);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    CLEANUP(options_done) struct options options = { 0 };
    cleanup_error struct error err = { 0 };
    const struct command *command = NULL;

    if (text_equal(basename(argv[0]), COMPLETER_NAME))
        return completion_answer(argc, argv);
    if (argc > 1 && text_equal(argv[1], COMPLETE_COMMAND))
        return completion_answer(argc - 1, argv + 1);
    if (parse(argc, argv, &options, &command, &err) < 0)
        return fail(EXIT_USAGE, &err);

    if (options.version)
        printf(PROGRAM_NAME " " VIGLA_VERSION "\n");
    else if (options.help || !command)
        print_help(command);
    else
        return run(command, &options);
    return EXIT_SUCCESS;
}
