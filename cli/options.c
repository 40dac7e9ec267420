#include "cli/options.h"

#include "common/base/text.h"

void options_done(struct options *options)
{
    strlist_done(&options->words);
}

static bool applies(const char *command, const char *taker)
{
    return !command || text_equal(command, taker);
}

void options_add_flags(struct options *options, const char *command, struct flag_set *set)
{
    const struct flag tree[] = {
        { "watch", NULL, "Keep showing the tree as it changes.", .boolean = &options->watch,
          .letter = 'w' },
        { "unready", NULL, "Show only what is not Ready.", .boolean = &options->unready },
    };
    const struct flag listing[] = {
        { "output", "text|json", "Default: text.", .text = &options->output, .letter = 'o' },
        { "all-namespaces", NULL, "Look in every namespace.", .boolean = &options->all_namespaces,
          .letter = 'A' },
    };
    const struct flag drain[] = {
        { "timeout", "DURATION", "How long drain waits for the brokers. Default: 0, for ever.",
          .duration_ms = &options->timeout_ms },
    };
    const struct flag common[] = {
        { "namespace", "NAME", "Default: the context's. Agents are looked for in all.",
          .text = &options->namespace, .letter = 'n' },
        { "context", "NAME", "The kubeconfig context to use. Default: its current one.",
          .text = &options->context },
        { "kubeconfig", "FILE", "Default: KUBECONFIG, else the Pod's, else ~/.kube/config.",
          .text = &options->kubeconfig },
        { "version", NULL, "Print the version and exit.", .boolean = &options->version },
        { "help", NULL, "Print this and exit.", .boolean = &options->help, .letter = 'h' },
    };

    if (applies(command, "tree"))
        flag_set_add(set, tree, ARRAY_LEN(tree));
    if (applies(command, "tree") || applies(command, "nodes"))
        flag_set_add(set, listing, ARRAY_LEN(listing));
    if (applies(command, "drain"))
        flag_set_add(set, drain, ARRAY_LEN(drain));
    flag_set_add(set, common, ARRAY_LEN(common));
    set->words = &options->words;
}

bool options_want_json(const struct options *options)
{
    return text_equal(options->output, "json");
}
