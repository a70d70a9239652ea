/* Processor quotas, in a stand-in for /proc and /sys. */
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "runtime/base/system.h"
#include "test/harness/harness.h"

#define V1 "30 24 0:26 / /sys/fs/cgroup/cpu,cpuacct rw shared:9 - cgroup cgroup rw,cpu,cpuacct\n"
#define V1_QUOTA(folder, quota)                                                                    \
    folder "/cpu.cfs_quota_us", quota "\n", folder "/cpu.cfs_period_us", "100000\n"

static const struct {
    int cores;
    const char *groups, *mounts, *files[9];
} systems[] = {
    /* A service, with the quota on its own group or on its slice. */
    {2,
     "5:cpuset:/\n4:cpu,cpuacct:/a.slice/b.service\n0::/\n",
     V1,
     {V1_QUOTA("sys/fs/cgroup/cpu,cpuacct", "-1"),
      V1_QUOTA("sys/fs/cgroup/cpu,cpuacct/a.slice/b.service", "200000")}},
    {3,
     "4:cpuacct,cpu:/a.slice/b.service\n5:cpuset:/\n",
     V1,
     {V1_QUOTA("sys/fs/cgroup/cpu,cpuacct/a.slice", "250000"),
      V1_QUOTA("sys/fs/cgroup/cpu,cpuacct/a.slice/b.service", "800000")}},
    /* A group within a container, whose mount shows only its own part of the tree. */
    {1,
     "4:cpu:/pods/x\\x2dy/inner\n",
     "9 8 0:26 /pods/x\\134x2dy /my\\040groups rw - cgroup none rw,cpu\n",
     {V1_QUOTA("my groups", "400000"), V1_QUOTA("my groups/inner", "50000")}},
    /* Another's quota. */
    {INT_MAX,
     "4:cpu:/pods/xy\n",
     "9 8 0:26 /pods/x /groups rw - cgroup none rw,cpu\n",
     {V1_QUOTA("groups", "100000")}},
    {4,
     "0::/a/b\n",
     "9 8 0:27 / /unified rw - cgroup2 none rw\n",
     {"unified/a/b/cpu.max", "max 100000\n", "unified/a/cpu.max", "400000 100000\n"}},
    /* Nothing to go by but the usual places. */
    {5, "", "", {V1_QUOTA("sys/fs/cgroup/cpu", "500000")}},
    {6, "nonsense", "nonsense", {"sys/fs/cgroup/cpu.max", "600000 100000\n"}},
    {INT_MAX, "0::/\n", "", {"sys/fs/cgroup/cpu.max", "max 100000\n"}},
};

static void put_file(const char *root, const char *name, const char *text) {
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "w");
    ck_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

LOOP_TEST(the_tightest_quota_holds, COUNT_OF(systems)) {
    char root[] = "/tmp/tenon-cgroups-XXXXXX";
    ck_assert_ptr_nonnull(mkdtemp(root));
    put_file(root, "proc/self/cgroup", systems[_i].groups);
    put_file(root, "proc/self/mountinfo", systems[_i].mounts);
    for (const char *const *file = systems[_i].files; *file; file += 2)
        put_file(root, file[0], file[1]);
    const int cores = cgroup_cores(root);
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    ck_assert_int_eq(cores, systems[_i].cores);
}
