#include "cli/commands.h"

#include "common/base/text.h"

#define TARGETS "node/NAME|instance/NAME"

const struct command commands[] = {
    { "tree", "[NAME]",
      "Show Configurations, their Instances, nodes and brokers, and what is wrong.", 0, 1,
      command_tree },
    { "nodes", "", "List the agents.", 0, 0, command_nodes },
    { "cordon", TARGETS "...", "Allow no new broker and no new slot.", 1, SIZE_MAX,
      command_cordon },
    { "uncordon", TARGETS "...", "End a cordon or a drain.", 1, SIZE_MAX, command_uncordon },
    { "drain", TARGETS, "Cordon, and wait until the brokers have left.", 1, 1, command_drain },
    { "deregister", "NODE", "Remove the Lease of an agent that is retired.", 1, 1,
      command_deregister },
    { "completion", "bash", "Print a script that completes " PROGRAM_NAME ".", 1, 1, NULL },
    { NULL },
};

const struct command *command_find(const char *name)
{
    for (const struct command *command = commands; command->name; command++) {
        if (text_equal(command->name, name))
            return command;
    }
    return NULL;
}
