#include "agent/protocols/sdp.h"

#include <string.h>
#include <strings.h>

#include "common/base/strlist.h"
#include "common/base/text.h"

#define CONTROL "a=control:"

/* NULL if there is no such track, and "*" if it is the whole stream. Borrowed from the lines. */
static const char *control_of_first(const struct strlist *lines, const char *track_start)
{
    size_t at = 0;

    while (at < lines->count && !text_starts_with(lines->items[at], track_start))
        at++;
    if (at == lines->count)
        return NULL;

    for (at++; at < lines->count && !text_starts_with(lines->items[at], "m="); at++) {
        if (text_starts_with(lines->items[at], CONTROL))
            return lines->items[at] + strlen(CONTROL);
    }
    return "*";
}

char *sdp_track_url(const char *description, const char *base_url)
{
    cleanup_strlist struct strlist lines = { 0 };

    strlist_split(&lines, description, '\n');
    const char *found = control_of_first(&lines, "m=video");
    if (!found)
        found = control_of_first(&lines, "m=");
    if (!found)
        return NULL;

    cleanup_free char *control = text_trimmed(found);
    if (control[0] == '\0' || text_equal(control, "*"))
        return xstrdup(base_url);
    if (strncasecmp(control, "rtsp://", strlen("rtsp://")) == 0)
        return STEAL(control);

    /* Not by the rules for relative URLs: servers expect what players do, which is to append. */
    bool has_separator = control[0] == '?' || control[0] == '/' ||
                         (base_url[0] != '\0' && base_url[strlen(base_url) - 1] == '/');
    return xasprintf("%s%s%s", base_url, has_separator ? "" : "/", control);
}
