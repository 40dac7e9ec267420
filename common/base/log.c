#include "common/base/log.h"

#include <stdio.h>
#include <string.h>

#include "common/base/buffer.h"
#include "common/base/clock.h"
#include "common/base/text.h"

#define MAX_VALUE_BYTES 4096

static const char *const level_names[] = { "debug", "info", "warn", "error" };

static enum log_level lowest_level = LOG_LEVEL_INFO;
static bool as_json;

int log_set_level(const char *name, struct error *err)
{
    for (size_t i = 0; i < ARRAY_LEN(level_names); i++) {
        if (text_equal(name, level_names[i])) {
            lowest_level = (enum log_level)i;
            return 0;
        }
    }
    return error_set(err, "\"%s\" is not one of debug, info, warn, error", name);
}

int log_set_format(const char *name, struct error *err)
{
    if (!text_equal(name, "text") && !text_equal(name, "json"))
        return error_set(err, "\"%s\" is neither text nor json", name);

    as_json = text_equal(name, "json");
    return 0;
}

static void add_quoted(struct buffer *line, const char *printable)
{
    buffer_add(line, "\"");
    for (const char *at = printable; *at; at++) {
        if (*at == '"' || *at == '\\')
            buffer_add(line, "\\");
        buffer_add_bytes(line, at, 1);
    }
    buffer_add(line, "\"");
}

static void add_field(struct buffer *line, const char *key, const char *value)
{
    cleanup_free char *printable = text_printable(value, MAX_VALUE_BYTES);

    buffer_printf(line, as_json ? ",\"%s\":" : " %s=", key);
    if (as_json || printable[0] == '\0' || strpbrk(printable, " \"="))
        add_quoted(line, printable);
    else
        buffer_add(line, printable);
}

void log_write(enum log_level level, const char *message, ...)
{
    if (level < lowest_level)
        return;

    cleanup_buffer struct buffer line = { 0 };
    cleanup_free char *time = timestamp_format_micro(clock_wall_ms());

    if (as_json) {
        buffer_printf(&line, "{\"time\":\"%s\"", time);
        add_field(&line, "level", level_names[level]);
        add_field(&line, "message", message);
    } else {
        buffer_printf(&line, "%s %-5s %s", time, level_names[level], message);
    }

    va_list fields;
    va_start(fields, message);
    for (const char *key = va_arg(fields, const char *); key; key = va_arg(fields, const char *)) {
        const char *value = va_arg(fields, const char *);
        if (value)
            add_field(&line, key, value);
    }
    va_end(fields);

    buffer_add(&line, as_json ? "}\n" : "\n");
    fputs(line.data, stderr);
}

bool log_is_news(char **last, const char *problem)
{
    if (text_equal(*last, problem))
        return false;

    text_replace(last, problem);
    return true;
}
