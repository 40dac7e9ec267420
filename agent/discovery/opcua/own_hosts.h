#pragma once

#include "common/base/error.h"
#include "common/base/strlist.h"

/* Adds this machine's addresses, and its name in lower case and without a domain. */
int own_hosts_read(struct strlist *ret, struct error *err);
