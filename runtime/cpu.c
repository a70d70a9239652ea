/* Which kernels run, and on how many threads. */
#include "runtime/cpu.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/kernels.h"
#include "runtime/dims.h"
#include "runtime/elementwise.h"
#include "runtime/error.h"
#include "runtime/thread.h"

static const char *const isa_names[ISA_COUNT] = {"portable", "neon", "avx2", "avx512"};
static isa best_isa;
static atomic_int thread_count; /* 0 until the default is needed */

static isa isa_named(const char *name) {
    isa found = 0;
    while (found < ISA_COUNT && strcmp(name, isa_names[found]) != 0) found++;
    return found;
}

static void activate(isa wanted) {
    kernels_activate(wanted);
    find_short_paths();
}

void cpu_start(void) {
    const char *cap = getenv("TN_ISA");
    best_isa = (isa)least(cap ? isa_named(cap) : ISA_COUNT, ISA_COUNT - 1);
    while (best_isa > ISA_PORTABLE && !kernels_available(best_isa)) best_isa--;
    while (!kernels_available(best_isa) && best_isa < ISA_COUNT - 1)
        best_isa++; /* a build with few ISAS */
    activate(best_isa);
}

const char *tn_isa(void) {
    current_thread();
    return isa_names[active_isa];
}

tn_status tn_set_isa(const char *name) {
    current_thread();
    isa wanted = name ? isa_named(name) : best_isa;
    if (wanted > best_isa || !kernels_available(wanted))
        return fail("set_isa", TN_ERROR_ARGUMENT,
                    "\"%.40s\" is not available; the best here is \"%s\"", name,
                    isa_names[best_isa]);
    activate(wanted);
    return TN_OK;
}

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

const char *tn_version(void) { return TN_VERSION; }
