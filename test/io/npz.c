/* .npz archives that Tenon itself would not write. */
#include <zip.h>

#include "test/harness/files.h"

/* An archive of x.npy from the present folder, a folder, and a file that is no array. */
static void pack(zip_int32_t method) {
    zip_t *archive = zip_open("x.npz", ZIP_CREATE | ZIP_TRUNCATE, NULL);
    ck_assert_int_eq(zip_file_add(archive, "x.npy", zip_source_file(archive, "x.npy", 0, 0), 0), 0);
    ck_assert_int_eq(zip_dir_add(archive, "folder", 0), 1);
    zip_source_t *text = zip_source_buffer(archive, "trained on Monday", 17, 0);
    ck_assert_int_eq(zip_file_add(archive, "notes.txt", text, 0), 2);
    ck_assert(zip_set_file_compression(archive, 0, method, 0) == 0 && zip_close(archive) == 0);
}

enum { FLAGS = 8, METHOD = 10, CRC = 16, PACKED_SIZE = 20, SIZE = 24 };

/* Overwrites a field of the first member in the archive's index. */
static void patch(size_t field, uint32_t value) {
    size_t bytes;
    char *file = read_file("x.npz", &bytes), *entry = memmem(file, bytes, "PK\1\2", 4);
    memcpy(entry + field, &value, field < CRC ? 2 : 4);
    write_file("x.npz", file, bytes);
    free(file);
}

TEST(deflate_is_read_and_other_members_fail_alone) {
    enter_scratch_folder();
    tn_tensor *x = counting(TN_F32, TN_SHAPE(300, 100));
    EXPECT_OK(save_x("x.npy", x));
    pack(ZIP_CM_DEFLATE);
    tn_bundle *bundle = tn_bundle_load("x.npz");
    ck_assert_uint_eq(tn_bundle_count(bundle), 2);
    REFUSES(tn_bundle_get(bundle, "notes.txt"), TN_ERROR_FORMAT, "no .npy array");
    EXPECT_SAME(tn_bundle_get(bundle, "x"), x);
    tn_bundle_free(bundle);
}

TEST(the_best_compression_is_believed) {
    enter_scratch_folder();
    EXPECT_OK(save_x("x.npy", tn_broadcast_to(tn_int(0), TN_SHAPE(1 << 20))));
    pack(ZIP_CM_DEFLATE);
    EXPECT_TYPE(load_entry("x.npz", "x"), TN_I64, TN_SHAPE(1 << 20));
}

LOOP_TEST(a_false_index_is_refused, 2) {
    enter_scratch_folder();
    EXPECT_OK(save_x("x.npy", counting(TN_U8, TN_SHAPE(1000))));
    const struct {
        size_t field;
        uint32_t value;
        const char *fragment;
    } cases[] = {{CRC, 1, "CRC"},
                 {SIZE, 4000000000, "claims 4000000000 bytes"},
                 {PACKED_SIZE, 4000000000, "packed into 4000000000"},
                 {SIZE, 1127, "truncated"},
                 {METHOD, ZIP_CM_BZIP2, "method 12"},
                 {FLAGS, 1, "encrypted"}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        pack(_i ? ZIP_CM_DEFLATE : ZIP_CM_STORE);
        patch(cases[i].field, cases[i].value);
        ck_assert_ptr_null(load_entry("x.npz", "x"));
        EXPECT_ERROR(TN_ERROR_FORMAT, cases[i].fragment);
    }
}

/* Replaces a member's name by one as long. */
static void rename_member(const char *old, const char *new) {
    size_t bytes;
    const size_t length = strlen(old);
    char *file = read_file("x.npz", &bytes);
    for (char *name; (name = memmem(file, bytes, old, length));) memcpy(name, new, length);
    write_file("x.npz", file, bytes);
    free(file);
}

static void save_numbered(const char *const *names, size_t count) {
    tn_tensor *numbers[] = {tn_int(1), tn_int(2), tn_int(3), tn_int(4), tn_int(5)};
    EXPECT_OK(tn_save("x.npz", names, numbers, count));
}

TEST(a_repeated_name_means_what_it_does_to_numpy) {
    enter_scratch_folder();
    save_numbered((const char *[]){"x", "b", "y", "plain", "z"}, 5);
    rename_member("y.npy", "x.npy");
    rename_member("b.npy", "plain");
    tn_bundle *bundle = tn_bundle_load("x.npz");
    ck_assert_uint_eq(tn_bundle_count(bundle), 3);
    EXPECT_VALUES(tn_bundle_get(bundle, "x"), 3);
    EXPECT_VALUES(tn_bundle_get(bundle, "plain"), 2);
    EXPECT_VALUES(tn_bundle_get(bundle, tn_bundle_name(bundle, 2)), 5);
    tn_bundle_free(bundle);
}

/* Appends an archive with x = 7 to x.npz, and then some zeros. */
static void append_archive(size_t zeros) {
    size_t first_bytes, second_bytes;
    char *first = read_file("x.npz", &first_bytes);
    EXPECT_OK(save_x("x.npz", tn_int(7)));
    char *second = read_file("x.npz", &second_bytes);
    char *both = calloc(first_bytes + second_bytes + zeros, 1);
    memcpy(mempcpy(both, first, first_bytes), second, second_bytes);
    write_file("x.npz", both, first_bytes + second_bytes + zeros);
    free(first);
    free(second);
    free(both);
}

LOOP_TEST(the_last_of_several_archives_is_read, 3) {
    enter_scratch_folder();
    save_numbered((const char *[]){"x", "y", "z"}, _i == 0 ? 1 : 3);
    append_archive(_i == 2 ? 100 : 0);
    tn_bundle *bundle = tn_bundle_load("x.npz");
    ck_assert_uint_eq(tn_bundle_count(bundle), 1);
    EXPECT_VALUES(tn_bundle_get(bundle, "x"), 7);
    tn_bundle_free(bundle);
}

/* Tenon flags no name that is ASCII, so these stay unflagged. */
TEST(a_name_without_the_utf8_flag_is_code_page_437) {
    enter_scratch_folder();
    save_numbered((const char *[]){"aa", "bb", "cc"}, 3);
    rename_member("aa.npy", "\xc3\xa9.npy");
    rename_member("bb.npy", "b\1.npy");
    EXPECT_VALUES(load_entry("x.npz", "\u251c\u2310"), 1);
    EXPECT_VALUES(load_entry("x.npz", "b\1"), 2);
    rename_member("cc.npy", "\xe9\1.npy");
    REFUSES(tn_bundle_load("x.npz"), TN_ERROR_FORMAT, "control characters");
}

TEST(more_than_65535_members_take_zip64) {
    enter_scratch_folder();
    enum { COUNT = 65537 };
    static char digits[COUNT][12];
    static const char *names[COUNT];
    static tn_tensor *tensors[COUNT];
    tn_tensor *most = tn_int(1), *last = tn_int(2);
    for (int i = 0; i < COUNT; i++) {
        (void)snprintf(digits[i], sizeof *digits, "%d", i);
        names[i] = digits[i];
        tensors[i] = i + 1 < COUNT ? most : last;
    }
    EXPECT_OK(tn_save("x.npz", names, tensors, COUNT));
    EXPECT_VALUES(load_entry("x.npz", "65536"), 2);
}
