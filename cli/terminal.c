#include "cli/terminal.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/base/text.h"
#include "common/json/writer.h"

#define MAX_TEXT_BYTES 16384
#define COLUMN_GAP 3

static char *printable(const char *format, va_list arguments) PRINTF_LIKE(1, 0);

static char *printable(const char *format, va_list arguments)
{
    cleanup_free char *text = xvasprintf(format, arguments);

    return text_printable(text, MAX_TEXT_BYTES);
}

void grid_done(struct grid *grid)
{
    for (size_t i = 0; i < grid->cell_count; i++)
        free(grid->cells[i].text);
    free(grid->cells);
}

void grid_add(struct grid *grid, enum colour colour, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    *ARRAY_APPEND(grid->cells, grid->cell_count) =
        (struct cell){ printable(format, arguments), colour };
    va_end(arguments);
}

void grid_add_headings(struct grid *grid, const char *headings)
{
    cleanup_strlist struct strlist words = { 0 };

    strlist_split(&words, headings, ' ');
    grid->column_count = words.count;
    for (size_t i = 0; i < words.count; i++)
        grid_add(grid, COLOUR_NONE, "%s", words.items[i]);
}

/* In characters, which is right for names and for the lines of a tree. */
static size_t width_of(const char *text)
{
    size_t width = 0;

    for (; *text; text++)
        width += ((unsigned char)*text & 0xC0) != 0x80 ? 1 : 0;
    return width;
}

void grid_write(const struct grid *grid, bool in_colour, struct buffer *text)
{
    static const int codes[] = { [COLOUR_GREEN] = 32, [COLOUR_YELLOW] = 33, [COLOUR_RED] = 31 };
    cleanup_free size_t *widths = xcalloc(grid->column_count, sizeof(size_t));
    size_t padding = 0;

    for (size_t i = 0; i < grid->cell_count; i++) {
        size_t *width = &widths[i % grid->column_count];

        *width = MAX(*width, width_of(grid->cells[i].text));
    }

    for (size_t i = 0; i < grid->cell_count; i++) {
        const struct cell *cell = &grid->cells[i];
        size_t column = i % grid->column_count;

        /* Padding waits for text, so that no line ends in spaces. */
        if (cell->text[0] != '\0') {
            buffer_printf(text, "%*s", (int)padding, "");
            padding = 0;
        }
        if (in_colour && cell->colour != COLOUR_NONE)
            buffer_printf(text, "\033[%dm%s\033[0m", codes[cell->colour], cell->text);
        else
            buffer_add(text, cell->text);

        padding += widths[column] - width_of(cell->text) + COLUMN_GAP;
        if (column + 1 == grid->column_count) {
            buffer_add(text, "\n");
            padding = 0;
        }
    }
}

void grid_print(const struct grid *grid)
{
    cleanup_buffer struct buffer text = { 0 };

    grid_write(grid, terminal_wants_colour(), &text);
    fputs(buffer_text(&text), stdout);
}

enum colour colour_of_health(enum health health)
{
    static const enum colour colours[] = {
        [HEALTH_UNKNOWN] = COLOUR_YELLOW,
        [HEALTH_UNHEALTHY] = COLOUR_RED,
        [HEALTH_HEALTHY] = COLOUR_GREEN,
    };

    return colours[health];
}

bool terminal_is_interactive(void)
{
    return isatty(STDOUT_FILENO) && !text_equal(getenv("TERM"), "dumb");
}

bool terminal_wants_colour(void)
{
    return terminal_is_interactive() && text_is_empty(getenv("NO_COLOR"));
}

void terminal_say(FILE *out, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    cleanup_free char *line = printable(format, arguments);
    va_end(arguments);

    fprintf(out, "%s\n", line);
    fflush(out);
}

/* JSON escapes only some control characters, and `jq -r` would undo even that. */
static void make_printable(char **text)
{
    if (!*text)
        return;

    cleanup_free char *raw = *text;
    *text = text_printable(raw, MAX_TEXT_BYTES);
}

static void make_all_printable(struct json *value)
{
    make_printable(&value->key);
    if (json_is(value, JSON_STRING))
        make_printable(&value->text);

    JSON_FOREACH(child, value)
        make_all_printable(child);
}

char *terminal_json(struct json *value)
{
    make_all_printable(value);
    return json_write_indented(value);
}

int terminal_flush(struct error *err)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return 0;

    /* SIGPIPE is ignored for the sake of sockets. For `| head`, end quietly as others do. */
    if (errno == EPIPE) {
        signal(SIGPIPE, SIG_DFL);
        raise(SIGPIPE);
    }
    return error_set(err, "cannot write the output: %s", strerror(errno));
}
