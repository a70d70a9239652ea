/* Reads a fuzzer's input as a file. It lies in memory, behind a link that has the extension. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz.h"

/* Both read every code and scale. */
static void use_packed(tn_tensor *weights) {
    const tn_scope scope = tn_scope_begin();
    if (tn_to_dense(weights) && tn_shape_of(weights).rank == 2)
        tn_matmul(tn_ones(TN_F32, TN_SHAPE(1, tn_dim(weights, 0))), weights);
    REQUIRE(tn_error_code() == TN_OK || tn_error_code() == TN_ERROR_MEMORY);
    tn_error_clear();
    tn_scope_end(scope);
}

static void read_entries(const tn_bundle *bundle) {
    for (size_t i = 0; i < tn_bundle_count(bundle); i++) {
        tn_tensor *x = (i % 2 ? tn_bundle_map : tn_bundle_get)(bundle, tn_bundle_name(bundle, i));
        REQUIRE(tn_error_code() != TN_ERROR_ARGUMENT); /* a listed name is found */
        check_outcome(i % 2 ? "bundle_map" : "bundle_get", !x);
        if (!x) continue;
        REQUIRE(tn_is_contiguous(x) || tn_layout_of(x) == TN_PACKED);
        if (tn_packing_of(x) == TN_NO_PACKING)
            check_elements(x);
        else
            use_packed(x);
        tn_release(x);
    }
}

static void read_metadata(const tn_bundle *bundle) {
    for (size_t i = 0; i < tn_bundle_metadata_count(bundle); i++) {
        const char *key = tn_bundle_metadata_key(bundle, i);
        REQUIRE(strncmp(key, "tenon.", strlen("tenon.")) != 0);
        REQUIRE(tn_bundle_metadata(bundle, key));
    }
}

void read_bundle(const char *path) {
    tn_bundle *bundle = tn_bundle_load(path);
    /* The system has refused nothing, but for the shards that an index names and nobody saved. */
    REQUIRE(tn_error_code() != TN_ERROR_IO || strstr(path, ".json"));
    check_outcome("bundle_load", !bundle);
    if (bundle) {
        read_entries(bundle);
        read_metadata(bundle);
    }
    tn_bundle_free(bundle);
}

static int lowest_free_descriptor(int open_one) {
    const int copy = dup(open_one);
    close(copy);
    return copy;
}

/* Returns the path of a link to this process's `file`, in the working folder. */
static const char *link_to(int file, const char *extension) {
    static char path[32];
    char target[32];
    snprintf(path, sizeof path, "input-%d%s", file, extension);
    snprintf(target, sizeof target, "/proc/self/fd/%d", file);
    REQUIRE(access(path, R_OK) == 0 || symlink(target, path) == 0);
    return path;
}

void try_file(const char *extension, const uint8_t *data, size_t size,
              void (*reader)(const char *path)) {
    const int file = memfd_create("input", 0), first_free = lowest_free_descriptor(file);
    REQUIRE(file >= 0 && write(file, data, size) == (ssize_t)size);
    reader(link_to(file, extension));
    REQUIRE(lowest_free_descriptor(file) == first_free);
    close(file);
}
