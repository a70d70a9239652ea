#include "files.h"

#include <dirent.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static char scratch_folder[PATH_MAX];

static int remove_one(const char *path, const struct stat *facts, int kind, struct FTW *walk) {
    (void)facts, (void)kind, (void)walk;
    return remove(path);
}

__attribute__((destructor)) static void remove_scratch_folder(void) {
    if (scratch_folder[0]) nftw(scratch_folder, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

void enter_scratch_folder(void) {
    remove_scratch_folder();
    const char *parent = getenv("TMPDIR");
    (void)snprintf(scratch_folder, PATH_MAX, "%s/tenon-test-XXXXXX", parent ? parent : "/tmp");
    ck_assert(mkdtemp(scratch_folder) && chdir(scratch_folder) == 0);
}

void write_file(const char *path, const void *data, size_t bytes) {
    unlink(path); /* to truncate it instead would make some file systems sync */
    FILE *file = fopen(path, "w");
    ck_assert(file && fwrite(data, 1, bytes, file) == bytes && fclose(file) == 0);
}

char *read_file(const char *path, size_t *bytes) {
    struct stat facts;
    ck_assert_int_eq(stat(path, &facts), 0);
    *bytes = (size_t)facts.st_size;
    char *data = calloc(*bytes + 1, 1);
    FILE *file = fopen(path, "r");
    ck_assert(file && fread(data, 1, *bytes, file) == *bytes && fclose(file) == 0);
    return data;
}

int count_files(const char *folder) {
    DIR *listing = opendir(folder);
    ck_assert_ptr_nonnull(listing);
    int count = 0;
    while (readdir(listing)) count++;
    closedir(listing);
    return count - 2;
}

tn_status save_x(const char *path, tn_tensor *x) {
    return tn_save(path, (const char *[]){"x"}, &x, 1);
}

tn_tensor *load_entry(const char *path, const char *name) {
    tn_bundle *bundle = tn_bundle_load(path);
    tn_tensor *x = tn_bundle_get(bundle, name);
    tn_bundle_free(bundle);
    return x;
}

tn_tensor *counting(tn_dtype dtype, tn_shape shape) {
    tn_tensor *x = tn_zeros(TN_F32, shape);
    float *values = tn_mutable_data(x);
    for (int64_t i = 0, count = tn_elements_of(x); i < count; i++) values[i] = (float)(i % 127);
    tn_tensor *result = dtype >= TN_QI8 ? tn_quantize(x, dtype, -0.1f, 127.3f) : tn_cast(x, dtype);
    tn_release(x);
    return result;
}
