#include "common/base/process.h"

#include <dirent.h>
#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utlist.h>

#include "common/base/buffer.h"
#include "common/base/duration.h"
#include "common/base/text.h"
#include "common/base/timer.h"

#define MAX_OUTPUT_BYTES ((size_t)1 << 20)
#define MAX_UNREAPED 64

struct capture {
    struct event *readable; /* owns the pipe's reading end; NULL once that has closed */
    struct buffer text;
    bool overflowed;
};

struct process {
    pid_t pid; /* 0 once it is reaped or killed */
    bool is_confined;
    bool has_ended;
    int wait_status;
    struct capture output;
    struct capture errors;
    struct event *child_exited;
    struct timer *deadline;
    int64_t timeout_ms;
    void (*finished)(void *context, const struct process_result *result);
    void *context;
    struct process *prev, *next;
};

static struct process *all_processes;
static size_t unreaped; /* those that were killed, and have yet to end */

static void capture_close(struct capture *capture)
{
    if (!capture->readable)
        return;

    int fd = event_get_fd(capture->readable);
    event_free(STEAL(capture->readable));
    close(fd);
}

static void capture_drain(struct capture *capture)
{
    char chunk[4096];

    while (capture->readable) {
        ssize_t length = read(event_get_fd(capture->readable), chunk, sizeof chunk);

        if (length < 0 && (errno == EAGAIN || errno == EINTR))
            return;
        if (length > 0)
            buffer_add_bytes(&capture->text, chunk, (size_t)length);

        capture->overflowed = capture->text.length > MAX_OUTPUT_BYTES;
        if (length <= 0 || capture->overflowed)
            capture_close(capture);
    }
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
    capture_drain(context);
}

/* Returns the pipe's writing end, or -1. */
static int capture_open(struct capture *capture, struct event_base *loop)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;

    evutil_make_socket_nonblocking(ends[0]);
    capture->readable =
        must_exist(event_new(loop, ends[0], EV_READ | EV_PERSIST, on_readable, capture));
    event_add(capture->readable, NULL);
    return ends[1];
}

/* Such as `timeout`, which makes a process group of its own. */
static void kill_rest_of_session(pid_t session)
{
    DIR *directory = opendir("/proc");
    int64_t pid = 0;

    if (!directory)
        return;

    for (const struct dirent *entry = readdir(directory); entry; entry = readdir(directory)) {
        if (text_to_int(entry->d_name, &pid) && getsid((pid_t)pid) == session)
            kill((pid_t)pid, SIGKILL);
    }
    closedir(directory);
}

/* It does not wait: a program that hangs in a device's driver may outlast SIGKILL. */
static void kill_group(struct process *process)
{
    if (process->pid == 0)
        return;

    kill(-process->pid, SIGKILL);
    if (process->is_confined)
        kill_rest_of_session(process->pid);
    unreaped += process->has_ended ? 0 : 1;
    process->pid = 0;
}

/* Also those that were killed earlier and, where we are process 1, their orphans. */
static void reap_children(void)
{
    int status = 0;

    for (pid_t pid = waitpid(-1, &status, WNOHANG); pid > 0; pid = waitpid(-1, &status, WNOHANG)) {
        struct process *process = NULL;

        DL_SEARCH_SCALAR(all_processes, process, pid, pid);
        if (!process) {
            unreaped -= unreaped > 0 ? 1 : 0;
            continue;
        }

        process->has_ended = true;
        if (process->is_confined)
            kill_group(process);
        process->pid = 0;
        process->wait_status = status;
        timer_start(process->deadline, 0);
    }
}

static void on_child_exited(evutil_socket_t signal, short what, void *context)
{
    reap_children();
}

/* NULL for success. The caller owns the result. */
static char *describe_failure(const struct process *process)
{
    cleanup_free char *timeout = duration_format(process->timeout_ms);
    int status = process->wait_status;

    if (process->output.overflowed)
        return xstrdup("printed more than the limit of 1 MiB");
    if (!process->has_ended)
        return xasprintf("did not finish within %s", timeout);
    if (WIFSIGNALED(status))
        return xasprintf("was killed by signal %d", WTERMSIG(status));
    return WEXITSTATUS(status) == 0 ? NULL : xasprintf("exited with code %d", WEXITSTATUS(status));
}

static void finish(void *context)
{
    struct process *process = context;

    reap_children();
    kill_group(process);
    event_del(process->child_exited);
    timer_stop(process->deadline);
    capture_drain(&process->output);
    capture_drain(&process->errors);

    cleanup_free char *output = buffer_take(&process->output.text);
    cleanup_free char *errors = text_trimmed(buffer_text(&process->errors.text));
    cleanup_free char *failure = describe_failure(process);
    struct process_result result = {
        .output = output,
        .errors = errors,
        .failure = failure,
        .has_exit_code =
            process->has_ended && WIFEXITED(process->wait_status) && !process->output.overflowed,
    };

    process->finished(process->context, &result);
}

static void build_environment(const struct process_request *request, struct strlist *ret)
{
    const struct strmap *additions = request->environment;

    for (char **variable = environ; *variable && !request->is_confined; variable++) {
        cleanup_free char *name = xstrndup(*variable, strcspn(*variable, "="));

        if (!strmap_get(additions, name))
            strlist_add(ret, *variable);
    }
    for (size_t i = 0; i < additions->count; i++)
        strlist_addf(ret, "%s=%s", additions->entries[i].key, additions->entries[i].value);
}

/* The caller frees the array; the strings stay the list's. */
static char **null_terminated(const struct strlist *list)
{
    char **array = xcalloc(list->count + 1, sizeof(char *));

    for (size_t i = 0; i < list->count; i++)
        array[i] = list->items[i];
    return array;
}

/* Returns 0 or an errno. */
static int spawn(const struct process_request *request, int output_fd, int errors_fd, pid_t *ret)
{
    cleanup_strlist struct strlist environment = { 0 };
    build_environment(request, &environment);
    cleanup_free char **argv = null_terminated(request->arguments);
    cleanup_free char **envp = null_terminated(&environment);

    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&files, output_fd, STDOUT_FILENO);
    if (!request->shows_errors)
        posix_spawn_file_actions_adddup2(&files, errors_fd, STDERR_FILENO);
#if __GLIBC_PREREQ(2, 34)
    /* Not every library marks its descriptors close-on-exec. */
    posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
#endif

    /* A group of its own lets us kill its children, and it must not inherit our ignored SIGPIPE. */
    sigset_t restored;
    sigemptyset(&restored);
    sigaddset(&restored, SIGPIPE);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &restored);
    posix_spawnattr_setflags(&attributes, request->is_confined
                                              ? POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF
                                              : POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);

    int result = posix_spawnp(ret, request->arguments->items[0], &files, &attributes, argv, envp);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return result;
}

struct process *process_start(struct event_base *loop, const struct process_request *request,
                              struct error *err)
{
    reap_children();
    if (request->is_confined && unreaped >= MAX_UNREAPED) {
        error_set(err, "is not started: %zu programs hang although they were killed", unreaped);
        return NULL;
    }

    struct process *process = NEW(struct process);

    process->finished = request->finished;
    process->context = request->context;
    process->timeout_ms = request->timeout_ms;
    process->is_confined = request->is_confined;
    process->deadline = timer_new(loop, finish, process);
    DL_APPEND(all_processes, process);
    process->child_exited = must_exist(evsignal_new(loop, SIGCHLD, on_child_exited, process));
    event_add(process->child_exited, NULL);

    int output_fd = capture_open(&process->output, loop);
    int errors_fd = capture_open(&process->errors, loop);
    int problem = errno;
    if (output_fd >= 0 && errors_fd >= 0)
        problem = spawn(request, output_fd, errors_fd, &process->pid);
    if (output_fd >= 0)
        close(output_fd);
    if (errors_fd >= 0)
        close(errors_fd);

    if (problem != 0) {
        error_set(err, "could not be started: %s", strerror(problem));
        process->pid = 0;
        process_free(process);
        return NULL;
    }

    timer_start(process->deadline, request->timeout_ms);
    return process;
}

void process_free(struct process *process)
{
    if (!process)
        return;

    kill_group(process);
    DL_DELETE(all_processes, process);
    capture_close(&process->output);
    capture_close(&process->errors);
    buffer_done(&process->output.text);
    buffer_done(&process->errors.text);
    event_free(process->child_exited);
    timer_free(process->deadline);
    free(process);
}
