#include "runtime/base/system.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "runtime/base/dims.h"

void prefer_huge_pages(void *memory, size_t bytes) { (void)madvise(memory, bytes, MADV_HUGEPAGE); }

/* Without the first advice, the kernel would in time fill the hole to make a huge page again. */
void discard_pages(void *memory, size_t bytes) {
    const size_t page = (size_t)sysconf(_SC_PAGESIZE), offset = (uintptr_t)memory % HUGE_PAGE;
    char *base = (char *)memory - offset;
    const size_t first = (offset + page - 1) / page * page, end = (offset + bytes) / page * page;
    if (first >= end) return;
    (void)madvise(base, (end + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE, MADV_NOHUGEPAGE);
    (void)madvise(base + first, end - first, MADV_DONTNEED);
}

unsigned long hardware_capabilities(void) {
    return getauxval(AT_HWCAP2) << 32 | (getauxval(AT_HWCAP) & UINT32_MAX);
}

static FILE *open_in(const char *folder, const char *name) {
    char path[PATH_MAX];
    return snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_MAX ? fopen(path, "re") : NULL;
}

/* Up to two numbers. Where there is none, as for "max", it gives 0. */
static void read_numbers(const char *folder, const char *name, int64_t *first, int64_t *second) {
    char line[64] = "";
    FILE *file = open_in(folder, name);
    if (file && !fgets(line, sizeof line, file)) line[0] = '\0';
    if (file) (void)fclose(file);
    char *rest = NULL;
    *first = strtoll(line, &rest, 10);
    if (second) *second = strtoll(rest, NULL, 10);
}

static bool is_capped(int resource) {
    struct rlimit limit;
    return getrlimit(resource, &limit) || limit.rlim_cur != RLIM_INFINITY;
}

bool mappings_may_fail(void) {
    enum { UNREAD = -1, STRICT = 2 };
    static _Atomic int64_t overcommit = UNREAD;
    if (is_capped(RLIMIT_AS) || is_capped(RLIMIT_DATA)) return true;
    int64_t mode = overcommit;
    if (mode == UNREAD) read_numbers("/proc/sys/vm", "overcommit_memory", &mode, NULL);
    overcommit = mode;
    return mode == STRICT;
}

/* Version 1 has a hierarchy for the cpu controller, and version 2 one for all controllers. */
typedef struct {
    int version;
    char group[PATH_MAX]; /* this process's, from the top of the hierarchy */
} hierarchy;

/* `group` starts from the mount point. Each folder from there up may have a quota. */
static int64_t tightest_quota(int version, const char *root, const char *mount, const char *group) {
    char folder[PATH_MAX];
    (void)snprintf(folder, sizeof folder, "%s%s%s/", root, mount, group);
    int64_t cores = INT_MAX;
    for (size_t end = strlen(folder); end-- > strlen(root) + strlen(mount);) {
        if (folder[end] != '/') continue;
        folder[end] = '\0';
        int64_t quota = 0;
        int64_t period = 0;
        read_numbers(folder, version == 1 ? "cpu.cfs_quota_us" : "cpu.max", &quota, &period);
        if (version == 1) read_numbers(folder, "cpu.cfs_period_us", &period, NULL);
        if (quota > 0 && period > 0) cores = least(cores, (quota - 1) / period + 1);
    }
    return cores;
}

static bool lists_cpu(char *controllers) {
    for (char *rest = NULL, *name = strtok_r(controllers, ",", &rest); name;
         name = strtok_r(NULL, ",", &rest))
        if (strcmp(name, "cpu") == 0) return true;
    return false;
}

/* Lines are like "4:cpu,cpuacct:/system.slice/a.service" and, in version 2, "0::/user.slice". */
static void find_group(const char *root, hierarchy *h) {
    FILE *file = open_in(root, "proc/self/cgroup");
    for (char line[PATH_MAX]; file && fgets(line, sizeof line, file);) {
        char *controllers = strchr(line, ':');
        char *group = controllers ? strchr(++controllers, ':') : NULL;
        if (!group) continue;
        *group++ = '\0';
        if (h->version == 1 ? lists_cpu(controllers) : !*controllers)
            (void)snprintf(h->group, sizeof h->group, "%.*s", (int)strcspn(group, "\n"), group);
    }
    if (file) (void)fclose(file);
}

/* mountinfo writes a space or a backslash in octal, as \040. */
static char *unescaped(char *text) {
    char *to = text;
    for (const char *at = text; *at; to++) {
        const bool is_octal = *at == '\\' && strspn(at + 1, "01234567") >= 3;
        *to = (char)(is_octal ? (at[1] & 7) * 64 + (at[2] & 7) * 8 + (at[3] & 7) : *at);
        at += is_octal ? 4 : 1;
    }
    *to = '\0';
    return text;
}

/* A line of mountinfo is "id parent device SHOWN MOUNT ... - TYPE source OPTIONS". A container's
 * mount shows only the groups from its own down. */
static int64_t quota_at_mount(const char *root, const hierarchy *h, char *line) {
    char *fields[32];
    int count = 0;
    for (char *rest = NULL, *field = strtok_r(line, " \n", &rest); field && count < 32;
         field = strtok_r(NULL, " \n", &rest))
        fields[count++] = field;
    if (count < 9 || strcmp(fields[count - 3], h->version == 1 ? "cgroup" : "cgroup2") != 0 ||
        (h->version == 1 && !lists_cpu(fields[count - 1])))
        return INT_MAX;
    const char *shown = unescaped(fields[3]);
    const size_t length = strcmp(shown, "/") == 0 ? 0 : strlen(shown);
    if (strncmp(h->group, shown, length) != 0 || (h->group[length] && h->group[length] != '/'))
        return INT_MAX;
    return tightest_quota(h->version, root, unescaped(fields[4]), h->group + length);
}

/* The usual mount points are read in any case, since a sandbox may hide /proc. */
int cgroup_cores(const char *root) {
    int64_t cores = INT_MAX;
    for (int version = 1; version <= 2; version++) {
        hierarchy h = {version, ""};
        find_group(root, &h);
        const char *usual = version == 1 ? "/sys/fs/cgroup/cpu" : "/sys/fs/cgroup";
        cores = least(cores, tightest_quota(version, root, usual, h.group));
        FILE *mounts = open_in(root, "proc/self/mountinfo");
        for (char line[2 * PATH_MAX]; mounts && fgets(line, sizeof line, mounts);)
            cores = least(cores, quota_at_mount(root, &h, line));
        if (mounts) (void)fclose(mounts);
    }
    return (int)cores;
}

int current_core(void) { return sched_getcpu(); }

void leave_core(int cores) {
    cpu_set_t mask;
    const int own = current_core();
    if (own < 0 || sched_getaffinity(0, sizeof mask, &mask) || CPU_COUNT(&mask) < cores) return;
    cpu_set_t others = mask;
    CPU_CLR((size_t)own, &others);
    if (sched_setaffinity(0, sizeof others, &others) == 0)
        (void)sched_setaffinity(0, sizeof mask, &mask);
}

int usable_cores(void) {
    cpu_set_t mask;
    const int allowed = sched_getaffinity(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask) : INT_MAX;
    return (int)least(allowed, cgroup_cores(""));
}
