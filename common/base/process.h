/* Runs a program without blocking the loop and collects what it prints. */
#pragma once

#include <stdint.h>

#include "common/base/error.h"
#include "common/base/strlist.h"
#include "common/base/strmap.h"

struct event_base;
struct process;

struct process_request {
    const struct strlist *arguments;  /* the first is the program, looked up in PATH */
    const struct strmap *environment; /* added to ours */
    int64_t timeout_ms;

    /* Called once. failure is NULL after exit status 0; otherwise it says what happened and quotes
     * standard error. It may free the process. */
    void (*finished)(void *context, const char *output, const char *failure);
    void *context;
};

/* NULL on failure. */
struct process *process_start(struct event_base *loop, const struct process_request *request,
                              struct error *err);

/* Kills it and its children if it still runs. */
void process_free(struct process *process);
