/* What a handler can say of its devices at one moment. It has three answers for a device:
 *
 *   seen            it is in `devices`
 *   not seen        there is evidence against it: it refuses, is silent, or is not plugged in
 *   could not tell  we have not looked, or the trouble is ours; this never counts against it
 *
 * A device that the finding does not name is not seen, unless the finding doubts the rest. */
#pragma once

#include "agent/discovery/device.h"
#include "agent/discovery/properties.h"
#include "common/base/strlist.h"
#include "common/model/search.h"
#include "common/net/failure.h"

enum answer {
    ANSWER_SEEN,
    ANSWER_NOT_SEEN,
    ANSWER_CANNOT_TELL,
};

/* A device that the handler knows of, and does not see. */
struct absence {
    char *id;
    bool shared;
    enum answer answer;
    char *cause;
};

/* Zeroed is a whole look that found nothing. */
struct finding {
    struct device_list devices; /* all that are seen, every time */
    struct absence *absences;
    size_t absence_count;

    char *doubt;     /* why nothing can be told of the devices that are not named, or NULL */
    bool is_partial; /* the first look is still going on, which doubts the rest too */
    bool
        is_blind; /* the doubt is a fault of this node, which can find nothing until it is mended */

    /* Without a doubt, why those others are not seen. */
    char *rest_cause;
    bool rest_is_removed; /* the details list every device, and no longer these */

    struct search search; /* what is required and lacking, and why too little may be found */

    struct strlist notes; /* for the user, in the Started message */
    const char *failure;  /* borrowed; only a poller's `collect` sets it, in place of all else */
};

#define cleanup_finding CLEANUP(finding_done)

void absence_done(struct absence *absence);
void finding_done(struct finding *finding);

/* Takes the values of Secrets out of all its words. */
void finding_hide_secrets(struct finding *finding, const struct properties *properties);

/* A cause is a clause for the user, and holds no ticking value. */
void finding_not_seen(struct finding *finding, const char *id, bool shared, const char *cause);
void finding_cannot_tell(struct finding *finding, const char *id, bool shared, const char *cause);

/* One of those two, by whose trouble it is. */
void finding_not_reached(struct finding *finding, const char *id, bool shared,
                         const struct net_failure *failure);

/* "Could not tell" for every device that is not named. The first cause stands. */
void finding_doubt_rest(struct finding *finding, const char *cause);
