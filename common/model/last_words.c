#include "common/model/last_words.h"

#include <ctype.h>
#include <string.h>

#include "common/base/buffer.h"
#include "common/base/masking.h"
#include "common/base/strlist.h"
#include "common/base/text.h"

#define MAX_LINES 3
#define MAX_QUOTE_BYTES 400
#define OPENING ": \""

static char *without_colours(const char *log)
{
    struct buffer plain = { 0 };

    while (*log) {
        size_t digits = text_starts_with(log, "\033[") ? strspn(log + 2, "0123456789;") : 0;

        if (text_starts_with(log, "\033[") && log[2 + digits] == 'm')
            log += strlen("\033[m") + digits;
        else
            buffer_add_bytes(&plain, log++, 1);
    }
    return buffer_take(&plain);
}

/* Go prints the cause before a stack that is not indented. */
static bool is_panic(const char *line)
{
    return text_starts_with(line, "panic: ") || text_starts_with(line, "fatal error: ");
}

/* Indented lines are the frames of a stack, unless there are no others. */
static void pick_lines(const struct strlist *lines, bool takes_indented, struct strlist *ret)
{
    for (size_t i = 0; i < lines->count; i++) {
        cleanup_free char *line = text_trimmed(lines->items[i]);

        if (line[0] != '\0' && (takes_indented || !isspace((unsigned char)lines->items[i][0])))
            strlist_add(ret, line);
        if (is_panic(line))
            return;
    }
}

char *last_words_of(const char *log)
{
    cleanup_free char *plain = without_colours(text_or(log, ""));
    cleanup_free char *masked = mask_credentials(plain);
    cleanup_strlist struct strlist lines = { 0 };
    cleanup_strlist struct strlist picked = { 0 };

    strlist_split(&lines, masked, '\n');
    pick_lines(&lines, false, &picked);
    if (picked.count == 0)
        pick_lines(&lines, true, &picked);
    if (picked.count == 0)
        return NULL;

    /* The last line counts most, so earlier ones come only if they fit. */
    size_t first = picked.count - 1;
    size_t bytes = strlen(picked.items[first]);
    while (first > 0 && picked.count - first < MAX_LINES) {
        bytes += strlen(picked.items[first - 1]) + strlen(" | ");
        if (bytes > MAX_QUOTE_BYTES)
            break;
        first--;
    }
    return strlist_join(&(struct strlist){ picked.items + first, picked.count - first }, " | ");
}

char *quotation_of(const char *text)
{
    cleanup_free char *masked = mask_credentials(text);
    cleanup_free char *trimmed = text_trimmed(masked);
    cleanup_free char *line = text_printable(trimmed, MAX_QUOTE_BYTES);

    return xasprintf(OPENING "%s\"", line);
}

/* Each word that holds a digit becomes "0": times, ports and ids. */
static char *without_numbers(const char *text)
{
    const char *quotation = strstr(text, OPENING);
    struct buffer plain = { 0 };

    if (!quotation)
        return xstrdup(text);

    buffer_add_bytes(&plain, text, (size_t)(quotation - text));
    for (const char *at = quotation; *at;) {
        size_t length = 0;
        bool has_digit = false;

        for (; isalnum((unsigned char)at[length]); length++)
            has_digit |= isdigit((unsigned char)at[length]) != 0;

        if (has_digit)
            buffer_add(&plain, "0");
        else
            buffer_add_bytes(&plain, at, length > 0 ? length : 1);
        at += length > 0 ? length : 1;
    }
    return buffer_take(&plain);
}

bool quotations_are_alike(const char *a, const char *b)
{
    cleanup_free char *first = without_numbers(a);
    cleanup_free char *second = without_numbers(b);

    return text_equal(first, second);
}
