#include "common/model/search.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "common/model/names.h"

#define MAX_CAUSE_BYTES 256
#define MAX_HINT_BYTES 600

void search_done(struct search *search)
{
    for (size_t i = 0; i < search->lack_count; i++) {
        free(search->lacks[i].id);
        free(search->lacks[i].cause);
    }
    for (size_t i = 0; i < search->hint_count; i++) {
        free(search->hints[i].subject);
        free(search->hints[i].text);
    }
    free(search->lacks);
    free(search->hints);
    *search = (struct search){ 0 };
}

void search_add_lack(struct search *search, const char *id, const char *cause, bool cannot_tell)
{
    if (search->lack_count == MAX_LACKS_NAMED) {
        search->has_more_lacks = true;
        return;
    }

    *ARRAY_APPEND(search->lacks, search->lack_count) = (struct lack){
        .id = device_id_as_stored(id),
        .cause = text_printable(cause, MAX_CAUSE_BYTES),
        .cannot_tell = cannot_tell,
    };
}

void search_add_hint(struct search *search, const struct hint *hint)
{
    if (search->hint_count == MAX_HINTS)
        return;

    *ARRAY_APPEND(search->hints, search->hint_count) = (struct hint){
        .subject = text_printable(hint->subject, MAX_CAUSE_BYTES),
        .text = text_printable(hint->text, MAX_HINT_BYTES),
        .closeness = hint->closeness,
        .is_in_vain = hint->is_in_vain,
    };
}

void search_copy(const struct search *search, struct search *ret)
{
    search_done(ret);
    ret->state = search->state;
    ret->has_more_lacks = search->has_more_lacks;
    for (size_t i = 0; i < search->lack_count; i++)
        search_add_lack(ret, search->lacks[i].id, search->lacks[i].cause,
                        search->lacks[i].cannot_tell);
    for (size_t i = 0; i < search->hint_count; i++)
        search_add_hint(ret, &search->hints[i]);
}

const struct lack *search_find_lack(const struct search *search, const char *id)
{
    for (size_t i = 0; i < search->lack_count; i++) {
        if (text_equal(search->lacks[i].id, id))
            return &search->lacks[i];
    }
    return NULL;
}

void search_from_json(const struct json *value, struct search *ret)
{
    if (!value)
        return;

    ret->state = json_is_true(json_get(value, "done")) ? SEARCH_DONE : SEARCH_RUNNING;
    ret->has_more_lacks = json_is_true(json_get(value, "moreMissing"));
    JSON_FOREACH(row, json_get(value, "missing")) {
        if (!text_is_empty(json_text_at(row, "id")))
            search_add_lack(ret, json_text_at(row, "id"), text_or(json_text_at(row, "cause"), ""),
                            json_is_true(json_get(row, "cannotTell")));
    }
    JSON_FOREACH(row, json_get(value, "hints")) {
        struct hint hint = {
            .subject = (char *)text_or(json_text_at(row, "subject"), ""),
            .text = (char *)text_or(json_text_at(row, "text"), ""),
            .closeness = json_int(json_get(row, "closeness"), 0),
            .is_in_vain = json_is_true(json_get(row, "inVain")),
        };

        search_add_hint(ret, &hint);
    }
}

struct json *search_to_json(const struct search *search)
{
    struct json *value = json_new(JSON_OBJECT);

    json_set_boolean(value, "done", search->state == SEARCH_DONE);
    if (search->has_more_lacks)
        json_set_boolean(value, "moreMissing", true);

    for (size_t i = 0; i < search->lack_count; i++) {
        struct json *row =
            json_append(json_ensure(value, "missing", JSON_ARRAY), json_new(JSON_OBJECT));

        json_set_string(row, "id", search->lacks[i].id);
        json_set_string(row, "cause", search->lacks[i].cause);
        if (search->lacks[i].cannot_tell)
            json_set_boolean(row, "cannotTell", true);
    }
    for (size_t i = 0; i < search->hint_count; i++) {
        const struct hint *hint = &search->hints[i];
        struct json *row =
            json_append(json_ensure(value, "hints", JSON_ARRAY), json_new(JSON_OBJECT));

        json_set_string(row, "subject", hint->subject);
        json_set_string(row, "text", hint->text);
        json_set_int(row, "closeness", hint->closeness);
        json_set_boolean(row, "inVain", hint->is_in_vain);
    }
    return value;
}
