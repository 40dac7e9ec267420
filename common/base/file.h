#pragma once

#include <stdbool.h>

#include "common/base/buffer.h"
#include "common/base/error.h"

/* Reads a whole file of at most 8 MiB into an empty buffer. */
int file_read(const char *path, struct buffer *ret, struct error *err);

/* The same, as a string without byte-order mark and surrounding white space.
 * The caller owns it; NULL on failure. */
char *file_read_trimmed(const char *path, struct error *err);

/* Readers see the old text or the new, never a part. It does not wait for the disk. */
int file_replace(const char *path, const char *text, struct error *err);

bool file_exists(const char *path);

/* The directory that holds path. The caller owns the result. */
char *path_parent(const char *path);

/* A path that the file `origin` names, resolved against that file's directory.
 * The caller owns the result. */
char *path_beside(const char *origin, const char *path);

/* Where the link at path points, one step on; NULL if it is no link. The caller owns the result. */
char *path_follow_link(const char *path);
