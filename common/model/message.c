#include "common/model/message.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#include "common/base/buffer.h"
#include "common/base/text.h"

/* Leaves room in a message for the sentences around the list. */
#define LIST_BYTES 3600
#define DEVICE_ID_BYTES 120

char *message_names(const struct strlist *names, size_t limit)
{
    struct buffer text = { 0 };
    size_t shown = MIN(names->count, limit);

    for (size_t i = 0; i < shown; i++) {
        buffer_separate(&text, i + 1 == names->count ? " and " : ", ");
        buffer_add(&text, names->items[i]);
    }
    if (shown < names->count)
        buffer_printf(&text, " and %zu more", names->count - shown);
    return buffer_take(&text);
}

char *message_clauses(const struct strlist *clauses, size_t limit)
{
    struct buffer text = { 0 };
    size_t shown = MIN(clauses->count, limit);

    for (size_t i = 0; i < shown; i++) {
        cleanup_free char *clause = text_printable(clauses->items[i], LIST_BYTES / shown);

        buffer_separate(&text, "; ");
        buffer_add(&text, clause);
    }
    if (shown < clauses->count)
        buffer_printf(&text, "; and %zu more", clauses->count - shown);
    return buffer_take(&text);
}

char *message_of_clauses(const struct strlist *clauses)
{
    cleanup_free char *text = message_clauses(clauses, MAX_LISTED);

    text[0] = (char)toupper((unsigned char)text[0]);
    return message_sentence(text);
}

char *message_count(size_t count, const char *noun)
{
    return xasprintf("%zu %s%s", count, noun, count == 1 ? "" : "s");
}

char *message_sentence(const char *text)
{
    size_t length = strlen(text);

    return xasprintf("%s%s", text, length > 0 && strchr(".?", text[length - 1]) ? "" : ".");
}

char *message_device_id(const char *id)
{
    return text_printable(text_starts_with(id, "/devices/") ? basename(id) : id, DEVICE_ID_BYTES);
}

char *message_device(const char *id)
{
    cleanup_free char *shown = id ? message_device_id(id) : NULL;

    return shown ? xasprintf("Device %s", shown) : xstrdup("The device");
}
