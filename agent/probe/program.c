#include "agent/probe/program.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/text.h"

static bool is_named_inside(const char *directory, const char *written)
{
    if (!strchr(written, '/'))
        return true;
    if (written[0] != '/')
        return false;

    cleanup_free char *parent = path_parent(written);
    cleanup_free char *real_parent = realpath(parent, NULL);
    return text_equal(real_parent, directory);
}

static int check_program(const char *directory, const char *path, struct error *err)
{
    cleanup_free char *inside = xasprintf("%s/", text_equal(directory, "/") ? "" : directory);
    cleanup_free char *real = realpath(path, NULL);
    struct stat status = { 0 };

    if (!real || stat(real, &status) < 0)
        return error_set(err, "%s cannot be run: %s", path, strerror(errno));

    /* A link may lead deeper, as those of a ConfigMap volume do, but not out. */
    if (!text_starts_with(real, inside))
        return error_set(err, "%s leads outside --probe-dir; put the program itself there", path);
    if (!S_ISREG(status.st_mode) || access(real, X_OK) < 0)
        return error_set(err, "%s is not an executable file", path);
    return 0;
}

char *probe_program_find(const char *probe_directory, const char *written, struct error *err)
{
    if (text_is_empty(probe_directory)) {
        error_set(err, "the agent has no --probe-dir, so it runs no program");
        return NULL;
    }

    cleanup_free char *directory = realpath(probe_directory, NULL);
    if (!directory) {
        error_set(err, "--probe-dir %s: %s", probe_directory, strerror(errno));
        return NULL;
    }
    if (!is_named_inside(directory, written)) {
        error_set(err, "%s is not directly inside --probe-dir %s", written, probe_directory);
        return NULL;
    }

    cleanup_free char *path = xasprintf("%s/%s", directory, basename(written));
    return check_program(directory, path, err) < 0 ? NULL : STEAL(path);
}
