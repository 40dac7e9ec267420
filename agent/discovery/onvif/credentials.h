/* Camera logins from discovery properties, in all of Akri's forms. */
#pragma once

#include "agent/discovery/properties.h"

/* By a camera's uuid in lower case, or "default". Zeroed is empty. */
struct logins {
    struct strmap usernames;
    struct strmap passwords;
};

struct login {
    const char *username; /* NULL if there is none */
    const char *password;
};

/* What cannot be used is skipped, with a note that holds no value. */
void logins_read(const struct properties *properties, struct logins *ret, struct strlist *notes);
void logins_done(struct logins *logins);

struct login logins_find(const struct logins *logins, const char *uuid);
