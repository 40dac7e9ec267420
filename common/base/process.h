/* Runs a program without blocking the loop and collects what it prints. */
#pragma once

#include <stdint.h>

#include "common/base/error.h"
#include "common/base/strlist.h"
#include "common/base/strmap.h"

struct event_base;
struct process;

/* Borrowed for the length of the callback, even if that frees the process. */
struct process_result {
    const char *output;
    const char *errors;  /* without surrounding white space */
    const char *failure; /* NULL after exit code 0; otherwise what happened */
    bool has_exit_code;  /* it was not killed */
};

struct process_request {
    const struct strlist *arguments;  /* the first is the program, looked up in PATH */
    const struct strmap *environment; /* added to ours */
    bool shows_errors;                /* its standard error is ours, and is not collected */
    bool is_confined; /* it gets none of our environment, and its children end with it */
    int64_t timeout_ms;

    /* Called once. It may free the process. */
    void (*finished)(void *context, const struct process_result *result);
    void *context;
};

/* NULL on failure. */
struct process *process_start(struct event_base *loop, const struct process_request *request,
                              struct error *err);

/* Kills it and its children if it still runs. */
void process_free(struct process *process);
