/* What holds for every format. */
#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include "test/harness/files.h"

COVERS(bundle_get)

enum { NPY, NPZ, SAFETENSORS, FORMATS };
static const char *const paths[FORMATS] = {"x.npy", "x.NPZ", "x.SafeTensors"};

static void expect_round_trip(const char *path, tn_tensor *x) {
    EXPECT_OK(save_x(path, x));
    tn_tensor *loaded = load_entry(path, "x");
    EXPECT_SAME(loaded, x);
    ck_assert(tn_is_contiguous(loaded));
}

LOOP_TEST(every_dtype_comes_back_or_is_refused, FORMATS) {
    enter_scratch_folder();
    for (tn_dtype dtype = TN_BOOL; dtype <= TN_QI32; dtype++) {
        tn_tensor *x = counting(dtype, TN_SHAPE(2, 3, 5));
        if (_i == SAFETENSORS ? dtype == TN_C128 : dtype == TN_BF16 || dtype >= TN_QI8) {
            REFUSES(tn_save(paths[_i], (const char *[]){"x"}, &x, 1), TN_ERROR_DTYPE,
                    tn_dtype_name(dtype));
            continue;
        }
        expect_round_trip(paths[_i], x);
        expect_round_trip(paths[_i], tn_flip(tn_transpose(x), TN_AXES(0)));
        expect_round_trip(paths[_i], tn_slice(x, 1, 0, 0, 1));
    }
}

LOOP_TEST(every_rank_comes_back, FORMATS) {
    enter_scratch_folder();
    for (tn_shape shape = TN_SCALAR;; shape.dims[shape.rank++] = 2) {
        expect_round_trip(paths[_i], counting(TN_F32, shape));
        if (shape.rank == TN_MAX_RANK) break;
    }
    EXPECT_OK(save_x(paths[_i], tn_num(2.5)));
    EXPECT_SAME(load_entry(paths[_i], "x"), SCALAR(TN_F64, 2.5));
}

LOOP_TEST(large_views_are_saved_without_a_copy, FORMATS) {
    enter_scratch_folder();
    tn_tensor *x = counting(TN_F64, TN_SHAPE(2, 3, 50021));
    tn_tensor *views[] = {tn_transpose(x), tn_flip(x, TN_ALL_AXES),
                          tn_broadcast_to(SCALAR(TN_F64, 7), TN_SHAPE(2, 140000))};
    for (int i = 0; i < COUNT_OF(views); i++) {
        tn_reset_peak_bytes();
        EXPECT_OK(save_x(paths[_i], views[i]));
        ck_assert_uint_le(tn_peak_bytes(), tn_live_bytes() + 4096);
        tn_tensor *same = tn_equal(load_entry(paths[_i], "x"), views[i]);
        ck_assert(tn_item(tn_all(same, TN_ALL_AXES, 0)) == 1);
    }
}

LOOP_TEST(names_keep_their_order, 2) {
    enter_scratch_folder();
    const char *path = paths[NPZ + _i];
    const char *names[] = {"z", "capa/\u00fc \"\u540d\".0", "", "a.npy", "folder/", "back\\slash"};
    tn_tensor *tensors[COUNT_OF(names)];
    for (int i = 0; i < COUNT_OF(names); i++) tensors[i] = counting(TN_I8 + i, TN_SHAPE(i + 1));
    for (size_t count = 0; count <= COUNT_OF(names); count += 3) {
        EXPECT_OK(tn_save(path, names, tensors, count));
        tn_bundle *bundle = tn_bundle_load(path);
        ck_assert_uint_eq(tn_bundle_count(bundle), count);
        for (size_t i = 0; i < count; i++) {
            ck_assert_str_eq(tn_bundle_name(bundle, i), names[i]);
            EXPECT_SAME(tn_bundle_get(bundle, names[i]), tensors[i]);
        }
        ck_assert_uint_eq(tn_bundle_metadata_count(bundle), 0);
        EXPECT_OK(tn_error_code());
        REFUSES(tn_bundle_name(bundle, count), TN_ERROR_RANGE, "count of");
        REFUSES(tn_bundle_get(bundle, "y"), TN_ERROR_ARGUMENT, "'y': not found");
        tn_bundle_free(bundle);
    }
}

LOOP_TEST(a_loaded_tensor_stands_alone, 2 * FORMATS) {
    enter_scratch_folder();
    const char *path = paths[_i / 2];
    tn_tensor *x = counting(TN_I64, TN_SHAPE(_i % 2 ? 10000 : 3));
    EXPECT_OK(save_x(path, x));
    tn_bundle *bundle = tn_bundle_load(path);
    tn_tensor *written = tn_bundle_get(bundle, "x"), *kept = tn_bundle_get(bundle, "x");
    EXPECT_OK(tn_assign(written, tn_int(9)));
    EXPECT_SAME(load_entry(path, "x"), x);
    EXPECT_OK(save_x(path, written));
    EXPECT_SAME(tn_bundle_get(bundle, "x"), x);
    tn_bundle_free(bundle);
    EXPECT_SAME(kept, x);
    EXPECT_SAME(load_entry(path, "x"), tn_full_like(x, 9));
}

static void *read_often(void *bundle) {
    const tn_scope scope = tn_scope_begin();
    tn_tensor *expected = counting(TN_I64, TN_SHAPE(10000));
    bool right = true;
    for (int i = 0; i < 50; i++) {
        const void *data = tn_data(tn_bundle_get(bundle, "x"));
        right &= data && memcmp(data, tn_data(expected), 10000 * sizeof(int64_t)) == 0;
    }
    tn_scope_end(scope);
    return right ? bundle : NULL;
}

LOOP_TEST(threads_share_a_bundle, FORMATS) {
    enter_scratch_folder();
    EXPECT_OK(save_x(paths[_i], counting(TN_I64, TN_SHAPE(10000))));
    tn_bundle *bundle = tn_bundle_load(paths[_i]);
    pthread_t threads[3];
    for (int i = 0; i < COUNT_OF(threads); i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, read_often, bundle), 0);
    for (int i = 0; i < COUNT_OF(threads); i++) {
        void *result;
        ck_assert(pthread_join(threads[i], &result) == 0 && result);
    }
    tn_bundle_free(bundle);
}

LOOP_TEST(every_truncation_is_refused_at_load, FORMATS) {
    enter_scratch_folder();
    EXPECT_OK(save_x(paths[_i], counting(TN_I16, TN_SHAPE(4, 5))));
    size_t bytes;
    char *whole = read_file(paths[_i], &bytes);
    const int open_files = count_files("/proc/self/fd");
    for (size_t length = 0; length < bytes; length++) {
        write_file(paths[_i], whole, length);
        REFUSES(tn_bundle_load(paths[_i]), TN_ERROR_FORMAT, "truncated");
    }
    ck_assert_int_eq(count_files("/proc/self/fd"), open_files);
    free(whole);
}

LOOP_TEST(a_file_cut_after_loading_is_refused, FORMATS) {
    enter_scratch_folder();
    EXPECT_OK(save_x(paths[_i], counting(TN_I64, TN_SHAPE(10000))));
    tn_bundle *bundle = tn_bundle_load(paths[_i]);
    ck_assert_int_eq(truncate(paths[_i], 5000), 0);
    REFUSES(tn_bundle_get(bundle, "x"), TN_ERROR_FORMAT, paths[_i]);
    tn_bundle_free(bundle);
}

/* As `cp -p` would, from a file of the same size and time. */
static void rewrite_in_place(const char *path, tn_tensor *x) {
    struct stat before;
    size_t bytes;
    char other[32];
    (void)snprintf(other, sizeof other, "other%s", path);
    EXPECT_OK(save_x(other, x));
    char *contents = read_file(other, &bytes);
    ck_assert_int_eq(stat(path, &before), 0);
    FILE *file = fopen(path, "w");
    ck_assert(fwrite(contents, 1, bytes, file) == bytes && fclose(file) == 0);
    ck_assert_int_eq(
        utimensat(AT_FDCWD, path, (struct timespec[]){before.st_atim, before.st_mtim}, 0), 0);
    free(contents);
}

LOOP_TEST(a_rewritten_file_gives_the_old_tensors_or_an_error, 2 * FORMATS) {
    enter_scratch_folder();
    const char *path = paths[_i / 2];
    const bool is_large = _i % 2;
    tn_tensor *x = counting(TN_I64, TN_SHAPE(is_large ? 10000 : 3));
    EXPECT_OK(save_x(path, x));
    tn_bundle *bundle = tn_bundle_load(path);
    tn_tensor *loaded = tn_bundle_get(bundle, "x");
    rewrite_in_place(path, tn_negate(x));
    if (is_large) {
        REFUSES(tn_bundle_get(bundle, "x"), TN_ERROR_FORMAT, "rewritten after it was opened");
        REFUSES(tn_bundle_map(bundle, "x"), TN_ERROR_FORMAT, "rewritten after it was opened");
    } else {
        EXPECT_SAME(tn_bundle_get(bundle, "x"), x);
    }
    tn_bundle_free(bundle);
    ck_assert_int_eq(truncate(path, 0), 0);
    EXPECT_SAME(loaded, x);
}

LOOP_TEST(an_open_file_may_be_moved_linked_protected_or_removed, 4) {
    enter_scratch_folder();
    const char *path = paths[SAFETENSORS];
    tn_tensor *x = counting(TN_I64, TN_SHAPE(10000));
    EXPECT_OK(save_x(path, x));
    tn_bundle *bundle = tn_bundle_load(path);
    ck_assert_int_eq(_i == 0   ? rename(path, "moved")
                     : _i == 1 ? link(path, "linked")
                     : _i == 2 ? chmod(path, 0400)
                               : unlink(path),
                     0);
    EXPECT_SAME(tn_bundle_get(bundle, "x"), x);
    tn_bundle_free(bundle);
}

LOOP_TEST(a_borrowed_bool_is_saved_as_0_or_1, FORMATS) {
    enter_scratch_folder();
    uint8_t bytes[] = {255, 0, 2};
    for (int64_t rank = 0; rank < 2; rank++) {
        EXPECT_OK(
            save_x(paths[_i], tn_wrap(TN_BOOL, (tn_shape){rank, {3}}, NULL, bytes, NULL, NULL)));
        size_t size;
        char *file = read_file(paths[_i], &size);
        if (rank) ck_assert(memmem(file, size, "\1\0\1", 3) && !memmem(file, size, bytes, 3));
        ck_assert(*(const uint8_t *)tn_data(load_entry(paths[_i], "x")) == 1);
        free(file);
    }
}

/* Only .npz has a checksum, so the others may give other values, though never more of them. */
LOOP_TEST(every_flipped_bit_is_refused_or_harmless, FORMATS) {
    enter_scratch_folder();
    tn_tensor *x = counting(_i == SAFETENSORS ? TN_QI16 : TN_I16, TN_SHAPE(4, 5));
    EXPECT_OK(save_x(paths[_i], x));
    size_t bytes, refusals = 0;
    unsigned char *file = (unsigned char *)read_file(paths[_i], &bytes);
    EXPECT_OK(tn_set_memory_limit(1 << 20));
    for (size_t bit = 0; bit < 8 * bytes; bit++) {
        file[bit / 8] ^= 1u << bit % 8;
        write_file(paths[_i], file, bytes);
        file[bit / 8] ^= 1u << bit % 8;
        tn_tensor *loaded = load_entry(paths[_i], "x");
        if (loaded && _i == NPZ) EXPECT_SAME(loaded, x);
        if (loaded) ck_assert_int_le(tn_elements_of(loaded), 20);
        const tn_status code = tn_error_code();
        ck_assert_msg(loaded ? code == TN_OK
                             : code == TN_ERROR_FORMAT || code == TN_ERROR_DTYPE ||
                                   code == TN_ERROR_ARGUMENT,
                      "bit %zu: %s", bit, tn_error_message());
        refusals += !loaded;
        tn_error_clear();
        tn_release(loaded);
    }
    ck_assert_uint_gt(refusals, 4 * bytes);
    EXPECT_OK(tn_set_memory_limit(0));
    free(file);
}

static bool save_and_load(void *path) {
    tn_tensor *x =
        tn_transpose(counting(strstr(path, "Safe") ? TN_QI32 : TN_I32, TN_SHAPE(130, 130)));
    tn_tensor *loaded = save_x(path, x) ? NULL : load_entry(path, "x");
    if (!loaded) return false;
    stop_failing_allocations();
    EXPECT_SAME(loaded, x);
    return true;
}

LOOP_TEST(any_tensor_allocation_may_fail, FORMATS) {
    enter_scratch_folder();
    ck_assert_int_gt(fail_each_allocation(save_and_load, (void *)paths[_i]), 0);
    ck_assert_int_eq(count_files("."), 1);
}

LOOP_TEST(the_memory_limit_applies, FORMATS) {
    enter_scratch_folder();
    EXPECT_OK(save_x(paths[_i], counting(TN_BOOL, TN_SHAPE(300000))));
    tn_bundle *bundle = tn_bundle_load(paths[_i]);
    EXPECT_OK(tn_set_memory_limit(tn_live_bytes() + 1000));
    REFUSES(tn_bundle_get(bundle, "x"), TN_ERROR_MEMORY, "entry 'x'");
    EXPECT_OK(tn_set_memory_limit(0));
    tn_bundle_free(bundle);
}

TEST(bad_paths_and_null_are_refused) {
    enter_scratch_folder();
    ck_assert(mkdir("folder.npz", 0700) == 0 && mkfifo("pipe.npy", 0600) == 0);
    REFUSES(tn_bundle_load(NULL), TN_ERROR_ARGUMENT, "NULL");
    REFUSES(tn_bundle_load("model.pt"), TN_ERROR_ARGUMENT, ".npy, .npz or .safetensors");
    REFUSES(tn_bundle_load("a.npy/b"), TN_ERROR_ARGUMENT, "extension");
    REFUSES(tn_bundle_load("absent.npy"), TN_ERROR_IO, "absent.npy: cannot open");
    REFUSES(tn_bundle_load("folder.npz"), TN_ERROR_IO, "not a regular file");
    REFUSES(tn_bundle_load("pipe.npy"), TN_ERROR_IO, "not a regular file");
    REFUSES(tn_bundle_get(NULL, "x"), TN_ERROR_ARGUMENT, "NULL");
    REFUSES(tn_bundle_name(NULL, 0), TN_ERROR_ARGUMENT, "NULL");
    REFUSES(tn_bundle_metadata(NULL, "x"), TN_ERROR_ARGUMENT, "NULL");
    REFUSES(tn_bundle_metadata_key(NULL, 0), TN_ERROR_ARGUMENT, "NULL");
    ck_assert_uint_eq(tn_bundle_count(tn_bundle_load("absent.npz")), 0);
    ck_assert_uint_eq(tn_bundle_metadata_count(NULL), 0);
    EXPECT_ERROR(TN_ERROR_IO, "bundle_load: absent.npz");

    EXPECT_OK(save_x("x.npy", tn_int(1)));
    tn_bundle *bundle = tn_bundle_load("x.npy");
    REFUSES(tn_bundle_get(bundle, NULL), TN_ERROR_ARGUMENT, "the name is NULL");
    REFUSES(tn_bundle_metadata(bundle, NULL), TN_ERROR_ARGUMENT, "the key is NULL");
    tn_bundle_free(bundle);
}

LOOP_TEST(a_file_of_another_kind_is_named, FORMATS) {
    enter_scratch_folder();
    const char pointer[] = "version https://git-lfs.github.com/spec/v1\n",
               page[] = "<!DOCTYPE html>";
    write_file(paths[_i], pointer, sizeof pointer - 1);
    REFUSES(tn_bundle_load(paths[_i]), TN_ERROR_FORMAT, "Git LFS pointer");
    write_file(paths[_i], page, sizeof page - 1);
    REFUSES(tn_bundle_load(paths[_i]), TN_ERROR_FORMAT, "web page");
    if (_i == NPY) return;
    EXPECT_OK(save_x(paths[NPY], SCALAR(TN_F32, 1)));
    ck_assert_int_eq(rename(paths[NPY], paths[_i]), 0);
    REFUSES(tn_bundle_load(paths[_i]), TN_ERROR_FORMAT, "but a .npy file");
}
