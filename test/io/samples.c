/* Files in samples/ must open for ever: add to them, but never rewrite one. */
#include "test/harness/files.h"

static void expect_weights(const char *path) {
    EXPECT_SAME(load_entry(path, "dense/weights"),
                TENSOR(TN_F32, TN_SHAPE(2, 3), -1, -0.5, 0, 0.5, 1, 1.5));
    EXPECT_SAME(load_entry(path, "step"), SCALAR(TN_I64, 1200));
}

TEST(a_checkpoint_of_tenon_0_1_opens) {
    const char *path = TENON_SAMPLES_DIR "/tenon-0.1.safetensors";
    expect_weights(path);
    tn_tensor *codes = load_entry(path, "dense/codes");
    float min, max;
    EXPECT_TYPE(codes, TN_QU8, TN_SHAPE(3));
    EXPECT_OK(tn_quantized_range(codes, &min, &max));
    ck_assert(min == -0.1f && max == 6);
    ck_assert_mem_eq(tn_data(codes), "\0\x80\xff", 3);
    tn_bundle *bundle = tn_bundle_load(path);
    ck_assert_str_eq(tn_bundle_metadata(bundle, "epoch"), "3");
    tn_bundle_free(bundle);
}

/* numpy.savez_compressed into a pipe: zip64 local headers and data descriptors. The weights are
 * big-endian and in Fortran order. */
TEST(an_archive_of_numpy_opens) { expect_weights(TENON_SAMPLES_DIR "/numpy-streamed.npz"); }

/* numpy.savez twice into one open file, so the second archive's offsets count from the first's
 * start. The first is the larger, and has other values. */
TEST(the_last_archive_of_numpy_opens) { expect_weights(TENON_SAMPLES_DIR "/numpy-twice.npz"); }
