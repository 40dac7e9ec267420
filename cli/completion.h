#pragma once

/* Shell completion. kubectl finds a plugin's by the name of a program. */

#include "common/base/error.h"

#define COMPLETER_NAME "kubectl_complete-vigla"
#define COMPLETE_COMMAND "__complete"

/* argv ends with the word that is being typed. Prints one candidate per line, then a directive
 * for the shell, and returns the exit code. */
int completion_answer(int argc, char **argv);
int completion_print_script(const char *shell, struct error *err);
