/* Saving replaces a file atomically, or leaves it alone. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "test/harness/files.h"

static const char *const paths[] = {"x.npy", "x.npz", "x.safetensors"};

/* The limit is lifted again before any assertion, since Check writes to a file too. */
static tn_status save_with_room_for(rlim_t bytes, const char *path, tn_tensor *x) {
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, before.rlim_max});
    const tn_status status = save_x(path, x);
    setrlimit(RLIMIT_FSIZE, &before);
    return status;
}

LOOP_TEST(a_full_disk_leaves_the_old_file, COUNT_OF(paths)) {
    enter_scratch_folder();
    tn_tensor *old = VECTOR(TN_I32, 1, 2), *large = counting(TN_F32, TN_SHAPE(5000));
    struct stat facts;
    EXPECT_OK(save_x(paths[_i], large));
    ck_assert_int_eq(stat(paths[_i], &facts), 0);
    EXPECT_OK(save_x(paths[_i], old));
    const int open_files = count_files("/proc/self/fd");
    (void)signal(SIGXFSZ, SIG_IGN);
    for (off_t room = facts.st_size - 1; room >= 0; room -= room > 20000 || room < 500 ? 7 : 499) {
        ck_assert_int_eq(save_with_room_for((rlim_t)room, paths[_i], large), TN_ERROR_IO);
        EXPECT_ERROR(TN_ERROR_IO, "cannot write: File too large");
        EXPECT_SAME(load_entry(paths[_i], "x"), old);
        ck_assert_int_eq(count_files("."), 1);
    }
    (void)signal(SIGXFSZ, SIG_DFL);
    ck_assert_int_eq(count_files("/proc/self/fd"), open_files);
}

static void die_at_once(int number) {
    (void)number;
    (void)raise(SIGKILL);
}

LOOP_TEST(a_kill_leaves_the_old_file, COUNT_OF(paths)) {
    enter_scratch_folder();
    tn_tensor *old = VECTOR(TN_I32, 1, 2), *large = counting(TN_F32, TN_SHAPE(5000));
    EXPECT_OK(save_x(paths[_i], old));
    const int nameless = open(".", O_TMPFILE | O_WRONLY, 0600);
    const pid_t child = fork();
    if (child == 0) {
        (void)signal(SIGXFSZ, die_at_once);
        _exit(save_with_room_for(10000, paths[_i], large));
    }
    int status;
    ck_assert(waitpid(child, &status, 0) == child && WIFSIGNALED(status));
    EXPECT_SAME(load_entry(paths[_i], "x"), old);
    ck_assert_int_eq(count_files("."), nameless >= 0 ? 1 : 2);
    close(nameless);
}

static mode_t mode_of(const char *path) {
    struct stat facts;
    ck_assert_int_eq(lstat(path, &facts), 0);
    return facts.st_mode;
}

TEST(a_new_file_follows_the_umask_and_an_old_one_keeps_its_mode) {
    enter_scratch_folder();
    const mode_t mask = umask(027);
    EXPECT_OK(save_x("x.npz", tn_int(1)));
    ck_assert_uint_eq(mode_of("x.npz"), S_IFREG | 0640);
    ck_assert_int_eq(chmod("x.npz", 0606), 0);
    EXPECT_OK(save_x("x.npz", tn_int(2)));
    ck_assert_uint_eq(mode_of("x.npz"), S_IFREG | 0606);
    umask(mask);
}

#define ACCESS_ACL "system.posix_acl_access"

/* What `chmod 600; setfacl -m u:1234:rw` leaves, as Linux stores it. */
static const struct {
    uint32_t version;
    struct {
        uint16_t tag, bits;
        uint32_t id;
    } entries[5];
} acl = {2, {{1, 6, ~0U}, {2, 6, 1234}, {4, 0, ~0U}, {16, 6, ~0U}, {32, 0, ~0U}}};

TEST(a_file_keeps_its_acl_and_gains_none) {
    enter_scratch_folder();
    EXPECT_OK(save_x("with.npy", tn_int(1)));
    EXPECT_OK(save_x("without.npy", tn_int(1)));
    if (setxattr("with.npy", ACCESS_ACL, &acl, sizeof acl, 0)) {
        ck_assert(errno == ENOTSUP || errno == EINVAL); /* no ACLs here, or no such user */
        return;
    }
    ck_assert_int_eq(setxattr(".", "system.posix_acl_default", &acl, sizeof acl, 0), 0);
    EXPECT_OK(save_x("with.npy", tn_int(2)));
    EXPECT_OK(save_x("without.npy", tn_int(2)));
    char kept[sizeof acl];
    ck_assert_int_eq(getxattr("with.npy", ACCESS_ACL, kept, sizeof kept), sizeof acl);
    ck_assert_mem_eq(kept, &acl, sizeof acl);
    ck_assert(getxattr("without.npy", ACCESS_ACL, kept, sizeof kept) < 0 && errno == ENODATA);
}

/* Only root can make a file of a group that its owner is not in. */
TEST(a_group_that_cannot_be_kept_passes_no_access_on) {
    enum { USER = 1234, FOREIGN_GROUP = 4321 };
    enter_scratch_folder();
    EXPECT_OK(save_x("x.npy", tn_int(1)));
    ck_assert_int_eq(chmod("x.npy", 0664), 0);
    const bool is_root = chown("x.npy", USER, FOREIGN_GROUP) == 0;
    if (is_root) ck_assert(chown(".", USER, 0) == 0 && seteuid(USER) == 0);
    const tn_status status = save_x("x.npy", tn_int(2));
    if (is_root) ck_assert_int_eq(seteuid(0), 0);
    EXPECT_OK(status);
    ck_assert_uint_eq(mode_of("x.npy"), S_IFREG | (is_root ? 0644 : 0664));
}

TEST(links_are_followed) {
    enter_scratch_folder();
    ck_assert(mkdir("runs", 0700) == 0 && symlink("runs/latest", "x.npy") == 0 &&
              symlink("../runs/7.npy", "runs/latest") == 0 && symlink("loop.npy", "loop.npy") == 0);
    for (int step = 0; step < 2; step++) { /* at first the link dangles */
        EXPECT_OK(save_x("x.npy", tn_int(step)));
        EXPECT_VALUES(load_entry("runs/7.npy", "7"), step);
        ck_assert(S_ISLNK(mode_of("x.npy")) && S_ISLNK(mode_of("runs/latest")));
    }
    ck_assert_int_eq(save_x("loop.npy", tn_int(1)), TN_ERROR_IO);
    EXPECT_ERROR(TN_ERROR_IO, "symbolic links");
}

TEST(a_name_may_be_as_long_as_the_system_allows) {
    enter_scratch_folder();
    char path[2 * PATH_MAX];
    (void)snprintf(path, sizeof path, "%0*d.npz", NAME_MAX - 4, 0);
    EXPECT_OK(save_x(path, tn_int(1)));
    (void)snprintf(path, sizeof path, "%0*d.npz", PATH_MAX, 0);
    ck_assert_int_eq(save_x(path, tn_int(1)), TN_ERROR_IO);
    EXPECT_ERROR(TN_ERROR_IO, "0.npz: cannot create: File name too long");
}

TEST(bad_arguments_write_nothing) {
    enter_scratch_folder();
    const char *names[] = {"a", "b"}, *twice[] = {"a", "a"}, *null[] = {"a", NULL};
    const char *latin1[] = {"caf\xe9"}, *reserved[] = {"__metadata__", "tenon.x"};
    tn_tensor *two[] = {tn_int(1), tn_int(2)}, *missing[] = {two[0], NULL};
    tn_tensor *sparse = tn_to_sparse(VECTOR(TN_F32, 0, 1));
    const char *safe = "x.safetensors";
    REFUSES(tn_save(NULL, names, two, 2), TN_ERROR_ARGUMENT, "the path is NULL");
    REFUSES(tn_save("x.txt", names, two, 2), TN_ERROR_ARGUMENT, "extension");
    REFUSES(tn_save("absent/x.npz", names, two, 2), TN_ERROR_IO, "No such file");
    REFUSES(tn_save("x.npy", names, two, 2), TN_ERROR_ARGUMENT, "one tensor, not 2");
    REFUSES(tn_save("x.npy", names, two, 0), TN_ERROR_ARGUMENT, "one tensor, not 0");
    REFUSES(tn_save("x.npz", NULL, two, 2), TN_ERROR_ARGUMENT, "names is NULL");
    REFUSES(tn_save("x.npz", names, NULL, 2), TN_ERROR_ARGUMENT, "tensors is NULL");
    REFUSES(tn_save("x.npz", null, two, 2), TN_ERROR_ARGUMENT, "name 1 is NULL");
    REFUSES(tn_save("x.npz", names, missing, 2), TN_ERROR_ARGUMENT, "'b': the tensor is NULL");
    REFUSES(tn_save("x.npz", twice, two, 2), TN_ERROR_ARGUMENT, "'a' is repeated");
    REFUSES(tn_save("x.npz", names, &sparse, 1), TN_ERROR_DTYPE, "tn_to_dense");
    REFUSES(tn_save("x.npz", latin1, two, 1), TN_ERROR_ARGUMENT, "UTF-8");
    REFUSES(tn_save(safe, latin1, two, 1), TN_ERROR_ARGUMENT, "UTF-8");
    REFUSES(tn_save(safe, reserved, two, 1), TN_ERROR_ARGUMENT, "reserves");
    REFUSES(tn_save_with_metadata("x.npz", names, two, 2, names, names, 1), TN_ERROR_ARGUMENT,
            "cannot hold metadata");
    REFUSES(tn_save_with_metadata(safe, names, two, 2, twice, names, 2), TN_ERROR_ARGUMENT,
            "repeated");
    REFUSES(tn_save_with_metadata(safe, names, two, 2, names, null, 2), TN_ERROR_ARGUMENT,
            "value 1");
    REFUSES(tn_save_with_metadata(safe, names, two, 2, names, latin1, 1), TN_ERROR_ARGUMENT,
            "UTF-8");
    REFUSES(tn_save_with_metadata(safe, names, two, 2, reserved, names, 2), TN_ERROR_ARGUMENT,
            "reserved");
    ck_assert_int_eq(count_files("."), 0);

    ck_assert_int_eq(mkfifo("pipe.npz", 0600), 0);
    REFUSES(tn_save("pipe.npz", names, two, 2), TN_ERROR_IO, "not a regular file");
    ck_assert_int_eq(save_x("x.npy", tn_exp(ONES(TN_I32, 1))), TN_ERROR_DTYPE);
    EXPECT_ERROR(TN_ERROR_DTYPE, "exp:");
}
