#pragma once

/* Output for people. All that could come from a device passes through here, and loses its control
 * characters. */

#include <stdio.h>

#include "common/base/buffer.h"
#include "common/base/error.h"
#include "common/json/json.h"
#include "common/model/resource_row.h"

enum colour {
    COLOUR_NONE,
    COLOUR_GREEN,
    COLOUR_YELLOW,
    COLOUR_RED,
};

struct cell {
    char *text;
    enum colour colour;
};

/* Columns that line up. Set column_count, then add the cells row by row. */
struct grid {
    size_t column_count;
    struct cell *cells;
    size_t cell_count;
};

#define cleanup_grid CLEANUP(grid_done)

void grid_done(struct grid *grid);
void grid_add(struct grid *grid, enum colour colour, const char *format, ...) PRINTF_LIKE(3, 4);
/* The first row, separated by spaces. It sets column_count. */
void grid_add_headings(struct grid *grid, const char *headings);
/* To standard output. */
void grid_print(const struct grid *grid);
void grid_write(const struct grid *grid, bool in_colour, struct buffer *text);

enum colour colour_of_health(enum health health);
/* Whether standard output is a terminal that understands escapes. */
bool terminal_is_interactive(void);
bool terminal_wants_colour(void);

/* Prints one line, at once. */
void terminal_say(FILE *out, const char *format, ...) PRINTF_LIKE(2, 3);
/* Indented JSON with a final line break. The caller owns the result. */
char *terminal_json(struct json *value);
/* Fails if any output was lost. */
int terminal_flush(struct error *err);
