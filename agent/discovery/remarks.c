#include "agent/discovery/remarks.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/buffer.h"
#include "common/base/text.h"

/* The agent's record keeps 1 KiB of a note, and the last count needs room too. */
#define MAX_NOTE_BYTES 980
#define MAX_ADDRESS_BYTES 150
#define MAX_CAUSE_BYTES 250
#define MAX_ADDRESSES_PER_CAUSE 20

void remarks_done(struct remarks *remarks)
{
    for (size_t i = 0; i < remarks->count; i++) {
        free(remarks->items[i].cause);
        free(remarks->items[i].address);
    }
    free(remarks->items);
}

void remarks_add(struct remarks *remarks, const char *address, const char *cause)
{
    *ARRAY_APPEND(remarks->items, remarks->count) = (struct remark){
        .cause = text_printable(cause, MAX_CAUSE_BYTES),
        .address = text_printable(address, MAX_ADDRESS_BYTES),
    };
}

static int compare(const void *a, const void *b)
{
    const struct remark *first = a;
    const struct remark *second = b;
    int by_cause = strcmp(first->cause, second->cause);

    return by_cause != 0 ? by_cause : strverscmp(first->address, second->address);
}

static char *describe_group(const struct remark *group, size_t count, size_t addresses_shown)
{
    struct buffer text = { 0 };

    for (size_t i = 0; i < count && i < addresses_shown; i++)
        buffer_printf(&text, "%s%s", i > 0 ? ", " : "", group[i].address);
    if (count > addresses_shown)
        buffer_printf(&text, " and %zu more", count - addresses_shown);
    buffer_printf(&text, " (%s)", group->cause);
    return buffer_take(&text);
}

/* Returns how many remarks did not fit. */
static size_t describe(const struct remarks *remarks, size_t addresses_shown, struct buffer *note)
{
    for (size_t first = 0, end = 0; first < remarks->count; first = end) {
        const struct remark *group = &remarks->items[first];

        while (end < remarks->count && text_equal(remarks->items[end].cause, group->cause))
            end++;

        cleanup_free char *text = describe_group(group, end - first, addresses_shown);
        if (note->length + strlen(text) > MAX_NOTE_BYTES)
            return remarks->count - first;
        buffer_printf(note, "%s%s", first > 0 ? ", " : "", text);
    }
    return 0;
}

void remarks_to_note(struct remarks *remarks, const char *heading, struct strlist *notes)
{
    cleanup_buffer struct buffer note = { 0 };
    size_t omitted = remarks->count;

    if (remarks->count == 0)
        return;

    /* Naming every cause matters more than naming every address. */
    ARRAY_SORT(remarks->items, remarks->count, compare);
    for (size_t shown = MAX_ADDRESSES_PER_CAUSE; shown > 0 && omitted > 0; shown--) {
        buffer_done(&note);
        buffer_printf(&note, "%s: ", heading);
        omitted = describe(remarks, shown, &note);
    }
    if (omitted > 0)
        buffer_printf(&note, ", and %zu more", omitted);
    strlist_add(notes, buffer_text(&note));
}
