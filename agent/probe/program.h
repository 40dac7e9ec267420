#pragma once

/* Finds the program of an exec probe. */

#include "common/base/error.h"

/* written is a file name, or a path directly inside probe_directory, which may be NULL.
 * The caller owns the path; NULL, with the reason, if that program may not or cannot run. */
char *probe_program_find(const char *probe_directory, const char *written, struct error *err);
