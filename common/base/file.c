#include "common/base/file.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/base/text.h"

#define MAX_FILE_MIB 8

static int read_stream(FILE *stream, struct buffer *content, struct error *err)
{
    char chunk[4096];

    while (!feof(stream)) {
        size_t length = fread(chunk, 1, sizeof chunk, stream);

        if (ferror(stream))
            return error_set(err, "%s", strerror(errno));
        buffer_add_bytes(content, chunk, length);
        if (content->length > (size_t)MAX_FILE_MIB << 20)
            return error_set(err, "larger than the limit of %d MiB", MAX_FILE_MIB);
    }
    return 0;
}

int file_read(const char *path, struct buffer *ret, struct error *err)
{
    FILE *stream = fopen(path, "re");

    if (!stream)
        return error_set(err, "read %s: %s", path, strerror(errno));

    int result = read_stream(stream, ret, err);
    fclose(stream);
    if (result < 0) {
        buffer_done(ret);
        return error_wrap(err, "read %s", path);
    }
    return 0;
}

char *file_read_trimmed(const char *path, struct error *err)
{
    cleanup_buffer struct buffer content = { 0 };

    if (file_read(path, &content, err) < 0)
        return NULL;

    return text_trimmed(text_without_byte_order_mark(buffer_text(&content)));
}

int file_replace(const char *path, const char *text, struct error *err)
{
    cleanup_free char *draft = xasprintf("%s.new", path);
    FILE *stream = fopen(draft, "we");

    if (!stream)
        return error_set(err, "write %s: %s", draft, strerror(errno));

    bool is_written = fputs(text, stream) >= 0;
    if (fclose(stream) == 0 && is_written && rename(draft, path) == 0)
        return 0;

    error_set(err, "write %s: %s", path, strerror(errno));
    unlink(draft);
    return -1;
}

bool file_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

char *path_parent(const char *path)
{
    cleanup_free char *copy = xstrdup(path);

    return xstrdup(dirname(copy));
}

char *path_beside(const char *origin, const char *path)
{
    if (path[0] == '/')
        return xstrdup(path);

    cleanup_free char *directory = path_parent(origin);
    return xasprintf("%s/%s", directory, path);
}

char *path_follow_link(const char *path)
{
    /* The kernel stores no longer link. */
    cleanup_free char *target = xcalloc(PATH_MAX + 1, 1);

    return readlink(path, target, PATH_MAX) > 0 ? path_beside(path, target) : NULL;
}
