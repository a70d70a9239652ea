/* Packed weights in files. */
#include "test/harness/files.h"
#include "test/harness/training.h"

#define PATH "x.safetensors"

static void expect_same_packing(tn_tensor *loaded, tn_tensor *packed) {
    ck_assert_msg(loaded, "%s", tn_error_message());
    ck_assert_int_eq(tn_packing_of(loaded), tn_packing_of(packed));
    EXPECT_SAME(tn_to_dense(loaded), tn_to_dense(packed));
}

LOOP_TEST(packed_weights_come_back_on_any_isa, 3) {
    enter_scratch_folder();
    const tn_shape shapes[] = {TN_SHAPE(70, 19), TN_SHAPE(32, 1), TN_SHAPE(0, 3), TN_SHAPE(5, 0),
                               TN_SHAPE(400, 330)};
    for (int i = 0; i < COUNT_OF(shapes); i++) {
        tn_tensor *weights = counting((tn_dtype)(TN_F16 + i % 3), shapes[i]);
        tn_tensor *saved[] = {tn_pack(weights, (tn_packing)_i), counting(TN_F64, TN_SHAPE(3))};
        EXPECT_OK(tn_save(PATH, (const char *[]){"w", "b"}, saved, 2));
        for (int isa = 0; use_nth_isa(isa); isa++) {
            tn_bundle *bundle = tn_bundle_load(PATH);
            ck_assert(tn_bundle_count(bundle) == 2 && tn_bundle_metadata_count(bundle) == 0);
            expect_same_packing(tn_bundle_get(bundle, "w"), saved[0]);
            expect_same_packing(tn_bundle_map(bundle, "w"), saved[0]);
            EXPECT_SAME(tn_bundle_get(bundle, "b"), saved[1]);
            tn_bundle_free(bundle);
        }
    }
}

TEST(a_convolutions_weights_come_back) {
    enter_scratch_folder();
    tn_tensor *packed = tn_pack(sine_wave(TN_F32, TN_SHAPE(3, 3, 2, 5), 0), TN_PACK_EXACT);
    EXPECT_OK(save_x(PATH, packed));
    expect_same_packing(load_entry(PATH, "x"), packed);
}

/* The sample was written by the manual's description, without Tenon. Its weights are [33, 2]. At
 * (i, j), the code is (i + 3 j) % 15 - 7, and the scale (1 + j) / 2 in the first block and 4 after.
 */
TEST(packed_weights_of_version_1_open) {
    const char *path = TENON_SAMPLES_DIR "/tenon-0.2-packed.safetensors";
    const char *names[] = {"exact", "8", "4"};
    float values[33][2];
    for (int i = 0; i < 33; i++)
        for (int j = 0; j < 2; j++)
            values[i][j] = (float)((i + 3 * j) % 15 - 7) * (i < 32 ? (float)(1 + j) / 2 : 4);
    for (int i = 0; i < COUNT_OF(names); i++) {
        tn_tensor *packed = load_entry(path, names[i]);
        ck_assert_int_eq(tn_packing_of(packed), i);
        EXPECT_SAME(tn_to_dense(packed), tn_from_data(TN_F32, TN_SHAPE(33, 2), values));
    }
}

TEST(a_damaged_packing_is_named) {
    enter_scratch_folder();
    const char *cases[][3] = {{"bits\\\":4", "bits\\\":8", "cannot hold 33 inputs of 8 bits"},
                              {"bits\\\":4", "bits\\\":0", "packing is damaged: pack"},
                              {"in\\\":33", "in\\\":65", "cannot hold 65"},
                              {"version\\\":1", "version\\\":2", "packing has version 2"}};
    EXPECT_OK(save_x("good.safetensors", tn_pack(ONES(TN_F32, 33, 1), TN_PACK_4_BITS)));
    for (int i = 0; i <= COUNT_OF(cases); i++) {
        size_t bytes;
        char *file = read_file("good.safetensors", &bytes);
        if (i < COUNT_OF(cases))
            memcpy(strstr(file + 8, cases[i][0]), cases[i][1], strlen(cases[i][1]));
        else
            memset(file + bytes - 2, 0xff, 2); /* a scale of NaN */
        write_file(PATH, file, bytes);
        free(file);
        ck_assert_ptr_null(load_entry(PATH, "x"));
        EXPECT_ERROR(TN_ERROR_FORMAT, i < COUNT_OF(cases) ? cases[i][2] : "packing is damaged");
    }
}

TEST(only_safetensors_hold_packed_weights_and_no_run_does) {
    enter_scratch_folder();
    const char *name = "x";
    tn_tensor *dense = ONES(TN_F32, 2, 2), *packed = tn_pack(dense, TN_PACK_EXACT);
    REFUSES(tn_save("x.npz", &name, &packed, 1), TN_ERROR_DTYPE, ".safetensors can");
    REFUSES(tn_checkpoint_save(PATH, &(tn_checkpoint){&name, &packed, .count = 1}), TN_ERROR_DTYPE,
            "tn_save");
    EXPECT_OK(save_x(PATH, packed));
    REFUSES(tn_checkpoint_restore(PATH, &(tn_checkpoint){&name, &dense, .count = 1}),
            TN_ERROR_DTYPE, "tn_bundle_get");
}

static bool save_and_load(void *packing) {
    tn_tensor *packed = tn_pack(ONES(TN_F32, 33, 2), *(tn_packing *)packing);
    tn_tensor *loaded = packed && !save_x(PATH, packed) ? load_entry(PATH, "x") : NULL;
    stop_failing_allocations();
    if (loaded) expect_same_packing(loaded, packed);
    return loaded;
}

LOOP_TEST(any_allocation_for_packed_weights_may_fail, 2) {
    enter_scratch_folder();
    ck_assert_int_gt(fail_each_allocation(save_and_load, &(tn_packing){(tn_packing)_i}), 3);
}
