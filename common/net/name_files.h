/* What resolv.conf and the hosts file say. No I/O. */
#pragma once

#include "common/base/strlist.h"

/* Zeroed is empty. */
struct resolv_conf {
    struct strlist servers;
    struct strlist search;
    size_t ndots;
};

/* The machine's name gives the domain to search if the text names none. */
void resolv_conf_parse(const char *text, const char *machine_name, struct resolv_conf *ret);
void resolv_conf_done(struct resolv_conf *conf);

/* The full names that a name may stand for, the preferred one first. */
void resolv_conf_candidates(const struct resolv_conf *conf, const char *name, struct strlist *ret);

/* Adds the addresses that the text of a hosts file gives the name. */
void hosts_find(const char *text, const char *name, struct strlist *ret);
