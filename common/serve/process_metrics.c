#include "common/serve/process_metrics.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/metrics.h"
#include "common/base/version.h"

static struct metric build_metric = {
    "vigla_build_info",
    "Always 1, labelled with the program's version.",
    METRIC_GAUGE,
    { "version" },
};
static struct metric start_metric = {
    "process_start_time_seconds",
    "When the process started, in seconds since 1970.",
    METRIC_GAUGE,
};
static struct metric cpu_metric = {
    "process_cpu_seconds_total",
    "User and system CPU time used.",
    METRIC_COUNTER,
};
static struct metric resident_metric = {
    "process_resident_memory_bytes",
    "Resident memory, shared libraries included.",
    METRIC_GAUGE,
};
static struct metric private_metric = {
    "process_private_memory_bytes",
    "Resident memory that is not backed by a file.",
    METRIC_GAUGE,
};
static struct metric virtual_metric = {
    "process_virtual_memory_bytes",
    "Virtual memory.",
    METRIC_GAUGE,
};
static struct metric open_fds_metric = {
    "process_open_fds",
    "Open file descriptors.",
    METRIC_GAUGE,
};
static struct metric max_fds_metric = {
    "process_max_fds",
    "The limit on open file descriptors.",
    METRIC_GAUGE,
};

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

static void set_from_status(struct metric *metric, const char *status, const char *field)
{
    const char *line = status ? strstr(status, field) : NULL;

    if (line)
        metric_set(metric, strtod(line + strlen(field), NULL) * 1024);
}

static void count_descriptors(void)
{
    DIR *directory = opendir("/proc/self/fd");
    int count = -1; /* the directory's own */

    if (!directory)
        return;

    for (const struct dirent *entry = readdir(directory); entry; entry = readdir(directory))
        count += entry->d_name[0] == '.' ? 0 : 1;
    closedir(directory);
    metric_set(&open_fds_metric, count);
}

void process_metrics_start(void)
{
    metric_add(&build_metric, 1, VIGLA_VERSION);
    metric_set(&start_metric, (double)clock_wall_ms() / SECOND_MS);
}

void process_metrics_collect(void)
{
    cleanup_error struct error no_proc = { 0 };
    cleanup_free char *status = file_read_trimmed("/proc/self/status", &no_proc);
    struct rusage usage = { 0 };
    struct rlimit limit = { 0 };

    set_from_status(&resident_metric, status, "\nVmRSS:");
    set_from_status(&private_metric, status, "\nRssAnon:");
    set_from_status(&virtual_metric, status, "\nVmSize:");
    count_descriptors();

    if (getrusage(RUSAGE_SELF, &usage) == 0)
        metric_set(&cpu_metric, seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime));
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        metric_set(&max_fds_metric, (double)limit.rlim_cur);
}
