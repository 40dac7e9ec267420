/* What the visits have shown, and the finding that follows. No I/O. */
#pragma once

#include "agent/discovery/handler.h"
#include "agent/discovery/scan/visit.h"
#include "common/base/table.h"

/* A target that is being visited, takes connections, or has an Instance. */
struct station {
    char *target;
    bool was_visited;
    enum answer answer;
    char *cause;
    bool takes_connections;
    struct nameplate nameplate;
};

/* What a sweep has met at the targets that took no connection. Zeroed is empty. */
struct tally {
    struct table by_cause; /* of size_t */
    size_t visits;
    size_t own_failures;
    char *own_trouble; /* the cause of the last of those */
};

/* Its owner sets the first two, and zeroes the rest. */
struct survey {
    const struct handler_host *host;
    const struct scan_settings *settings;

    struct table stations; /* by target */
    struct tally running;
    struct tally finished;
};

void survey_done(struct survey *survey);

/* It lives at least until survey_note is called for it. */
struct station *survey_station(struct survey *survey, const char *target);

/* Whether it is seen or has an Instance. */
bool survey_knows(const struct survey *survey, const struct station *station);

/* Takes a visit's end, and may free the station. Returns whether the finding has changed. */
bool survey_note(struct survey *survey, struct station *station, const struct net_failure *failure,
                 bool has_connected);

/* The same visit, if it was part of a sweep. */
void survey_count(struct survey *survey, const struct net_failure *failure, bool has_connected);
void survey_end_sweep(struct survey *survey);

void survey_summarize(const struct survey *survey, struct finding *finding);
