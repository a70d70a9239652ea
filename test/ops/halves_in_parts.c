/* Ops whose tasks widen their own parts of a half follow f32, over several tasks. */
#include "test/harness/harness.h"

enum { X, GAIN, BIAS, INPUTS, OPS = 8 };

static tn_tensor *call(int op, tn_tensor **in) {
    tn_tensor *x = in[X];
    switch (op) {
    case 0: return tn_softmax(x, -1);
    case 1: return tn_log_softmax(x, 1);
    case 2: return tn_dropout(x, 0.3, &(tn_rng){1, 2});
    case 3: return tn_layer_norm(x, in[GAIN], in[BIAS], 0.1);
    case 4: return tn_rms_norm(x, in[GAIN], 0.1);
    case 5:
        return tn_batch_norm(x, in[GAIN], in[BIAS], tn_zeros_like(in[BIAS]),
                             tn_zeros_like(in[BIAS]), 0.1, 0.1);
    case 6: return tn_cross_entropy(x, tn_ones(TN_I32, dims_between(tn_shape_of(x), 0, 2)));
    default: return tn_attention(x, tn_flip(x, TN_AXES(1)), tn_flip(x, TN_AXES(2)), TN_CAUSAL);
    }
}

/* Within a few roundings of bf16, relative to the largest element. */
static void expect_close(tn_tensor *half, tn_tensor *wide) {
    const double size = tn_item(tn_max(tn_abs(wide), TN_ALL_AXES, 0));
    EXPECT_NEAR(tn_max(tn_abs(tn_subtract(tn_cast(half, TN_F32), wide)), TN_ALL_AXES, 0), size / 64,
                0);
}

LOOP_TEST(results_and_gradients_follow_those_of_f32, 2 * OPS) {
    const int64_t width = _i % 2 ? 301 : 11;
    const tn_shape shape = TN_SHAPE(3, _i % 2 ? 70 : 190, width);
    tn_rng rng = tn_rng_from_seed(1);
    tn_tensor *in[2][INPUTS], *gradients[2][INPUTS], *result[2], *seed = NULL;
    for (int i = 0; i < INPUTS; i++) {
        in[0][i] = tn_random_normal(&rng, TN_BF16, i == X ? shape : TN_SHAPE(width), 0, 1);
        in[1][i] = tn_cast(in[0][i], TN_F32);
    }
    for (int wide = 0; wide < 2; wide++) {
        tn_tape *tape = tn_tape_begin(in[wide], INPUTS);
        result[wide] = call(_i / 2, in[wide]);
        seed = wide ? tn_cast(seed, TN_F32)
                    : tn_random_normal(&rng, TN_BF16, tn_shape_of(result[0]), 0, 1);
        EXPECT_OK(tn_vjp(tape, result[wide], seed, gradients[wide], INPUTS));
    }
    expect_close(result[0], result[1]);
    for (int i = 0; i < INPUTS; i++) expect_close(gradients[0][i], gradients[1][i]);
}

static tn_tensor *on_images(int op, tn_tensor *x, tn_tensor *weights) {
    if (op == 0)
        return tn_conv2d(x, weights, tn_ones(tn_dtype_of(x), TN_SHAPE(3)), TN_CONVOLUTION(2, 1));
    return (op == 1 ? tn_max_pool2d : tn_average_pool2d)(x, TN_POOLING(2));
}

/* Halves, and then f32 with its channels first in memory, against contiguous f32. */
LOOP_TEST(large_batches_are_copied_a_few_images_at_a_time, 6) {
    const tn_dtype dtype = _i % 2 ? TN_F32 : TN_BF16;
    tn_rng rng = tn_rng_from_seed(1);
    tn_tensor *planes = tn_random_normal(&rng, dtype, TN_SHAPE(131, 4, 128, 128), 0, 1);
    tn_tensor *x = tn_permute(planes, TN_AXES(0, 2, 3, 1));
    tn_tensor *in[2][2] = {
        {_i % 2 ? x : tn_copy(x), tn_random_normal(&rng, dtype, TN_SHAPE(2, 2, 4, 3), 0, 1)}};
    tn_tensor *gradients[2][2], *result[2];
    for (int i = 0; i < 2; i++) in[1][i] = tn_copy(tn_cast(in[0][i], TN_F32));
    for (int wide = 0; wide < 2; wide++) {
        tn_tape *tape = tn_tape_begin(in[wide], 2);
        tn_reset_peak_bytes();
        result[wide] = on_images(_i / 2, in[wide][0], in[wide][1]);
        tn_tensor *seed = wide ? tn_cast(result[0], TN_F32) : result[0];
        EXPECT_OK(tn_vjp(tape, result[wide], seed, gradients[wide], 2));
        ck_assert_uint_lt(tn_peak_bytes() - tn_live_bytes(), 10 << 20);
    }
    expect_close(result[0], result[1]);
    for (int i = 0; i < 2; i++) expect_close(gradients[0][i], gradients[1][i]);
}

static bool attempt_images(void *x) {
    tn_tensor *weights = ONES(TN_BF16, 1, 1, 1, 3);
    tn_tape *tape = tn_tape_begin(&weights, 1);
    tn_tensor *gradient = NULL;
    if (tn_gradients(tape, on_images(0, x, weights), &gradient, 1)) return false;
    stop_failing_allocations();
    EXPECT_VALUES(gradient, 1 << 19, 1 << 19, 1 << 19);
    return true;
}

TEST(groups_of_images_survive_failed_allocations) {
    tn_tensor *x = tn_full(TN_BF16, TN_SHAPE(2, 1025, 1025, 1), 1);
    ck_assert_int_gt(fail_each_allocation(attempt_images, x), 10);
}

TEST(a_strided_operand_is_laid_out_in_the_result) {
    tn_tensor *x = tn_transpose(ONES(TN_F32, 300, 200)), *gain = ONES(TN_F32, 300);
    tn_reset_peak_bytes();
    ck_assert(tn_softmax(x, -1) && tn_rms_norm(x, gain, 0.1) &&
              tn_dropout(x, 0.5, &(tn_rng){1, 2}));
    ck_assert_uint_eq(tn_peak_bytes(), tn_live_bytes());
}
