/* How many threads an op may use. */
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/base/dims.h"
#include "runtime/base/error.h"
#include "runtime/base/thread.h"

static atomic_int thread_count; /* 0 until the default is needed */

/* Reads a small file's first line that starts with `prefix`, and returns the rest of it, or "". */
static const char *read_line(const char *path, const char *prefix, char line[PATH_MAX]) {
    FILE *file = fopen(path, "re");
    bool found = false;
    while (file && !found && fgets(line, PATH_MAX, file))
        found = strncmp(line, prefix, strlen(prefix)) == 0;
    if (file) (void)fclose(file);
    if (!found) return "";
    line[strcspn(line, "\n")] = '\0';
    return line + strlen(prefix);
}

static int64_t whole_cores(long long quota, long long period) {
    return quota > 0 && period > 0 ? divide_up(quota, period) : TN_MAX_THREADS;
}

/* The tightest quota of cgroup v1's root, and of this process's v2 group and those above it. */
static int64_t cgroup_cores(void) {
    char line[PATH_MAX];
    long long quota = strtoll(read_line("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "", line), NULL, 10);
    int64_t cores = whole_cores(
        quota, strtoll(read_line("/sys/fs/cgroup/cpu/cpu.cfs_period_us", "", line), NULL, 10));

    char path[PATH_MAX + 32];
    const size_t root = strlen("/sys/fs/cgroup");
    (void)snprintf(path, sizeof path, "/sys/fs/cgroup%s/",
                   read_line("/proc/self/cgroup", "0::", line));
    for (size_t end = strlen(path); end-- > root;) {
        if (path[end] != '/') continue;
        memcpy(path + end, "/cpu.max", sizeof "/cpu.max");
        char *period = NULL;
        quota = strtoll(read_line(path, "", line), &period, 10);
        cores = least(cores, whole_cores(quota, strtoll(period, NULL, 10)));
    }
    return cores;
}

static int default_threads(void) {
    const char *setting = getenv("TN_THREADS");
    long wanted = setting ? strtol(setting, NULL, 10) : 0;
    if (wanted > 0) return (int)least(wanted, TN_MAX_THREADS);
    cpu_set_t allowed;
    int64_t cores =
        sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : TN_MAX_THREADS;
    return (int)least(least(cores, cgroup_cores()), TN_MAX_THREADS);
}

int tn_threads(void) {
    int count = atomic_load_explicit(&thread_count, memory_order_relaxed);
    if (count) return count;
    int chosen = default_threads();
    return atomic_compare_exchange_strong(&thread_count, &count, chosen) ? chosen : count;
}

tn_status tn_set_threads(int count) {
    if (count < 0 || count > TN_MAX_THREADS)
        return fail("set_threads", TN_ERROR_ARGUMENT, "the count is from 0 to %d, not %d",
                    TN_MAX_THREADS, count);
    thread_count = count;
    return TN_OK;
}
