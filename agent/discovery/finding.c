#include "agent/discovery/finding.h"

#include <stdlib.h>

void absence_done(struct absence *absence)
{
    free(absence->id);
    free(absence->cause);
}

void finding_done(struct finding *finding)
{
    for (size_t i = 0; i < finding->absence_count; i++)
        absence_done(&finding->absences[i]);
    free(finding->absences);
    free(finding->doubt);
    free(finding->rest_cause);
    search_done(&finding->search);
    device_list_done(&finding->devices);
    strlist_done(&finding->notes);
    *finding = (struct finding){ 0 };
}

void finding_hide_secrets(struct finding *finding, const struct properties *properties)
{
    properties_hide(properties, &finding->doubt);
    properties_hide(properties, &finding->rest_cause);
    for (size_t i = 0; i < finding->absence_count; i++)
        properties_hide(properties, &finding->absences[i].cause);
    for (size_t i = 0; i < finding->notes.count; i++)
        properties_hide(properties, &finding->notes.items[i]);
    for (size_t i = 0; i < finding->search.lack_count; i++)
        properties_hide(properties, &finding->search.lacks[i].cause);
    for (size_t i = 0; i < finding->search.hint_count; i++)
        properties_hide(properties, &finding->search.hints[i].text);
}

static void add_absence(struct finding *finding, const char *id, bool shared, enum answer answer,
                        const char *cause)
{
    *ARRAY_APPEND(finding->absences, finding->absence_count) = (struct absence){
        .id = xstrdup(id),
        .shared = shared,
        .answer = answer,
        .cause = xstrdup(cause),
    };
}

void finding_not_seen(struct finding *finding, const char *id, bool shared, const char *cause)
{
    add_absence(finding, id, shared, ANSWER_NOT_SEEN, cause);
}

void finding_cannot_tell(struct finding *finding, const char *id, bool shared, const char *cause)
{
    add_absence(finding, id, shared, ANSWER_CANNOT_TELL, cause);
}

void finding_not_reached(struct finding *finding, const char *id, bool shared,
                         const struct net_failure *failure)
{
    add_absence(finding, id, shared, failure->is_ours ? ANSWER_CANNOT_TELL : ANSWER_NOT_SEEN,
                failure->cause);
}

void finding_doubt_rest(struct finding *finding, const char *cause)
{
    if (!finding->doubt)
        finding->doubt = xstrdup(cause);
}
