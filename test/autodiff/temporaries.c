/* Rules write over their own temporaries and take large tensors in slabs, unless a tape is
 * listening. */
#include "test/harness/harness.h"

enum { ROWS = 3, COLUMNS = 22003, BYTES = ROWS * COLUMNS * sizeof(float), SMALL_CHANGE = 4096 };

static tn_tensor *row_maxima(tn_tensor *x) { return tn_max(x, TN_AXES(1), 0); }
static tn_tensor *column_products(tn_tensor *x) { return tn_prod(x, TN_AXES(0), 0); }
static tn_tensor *row_log_sums(tn_tensor *x) { return tn_log_sum_exp(x, TN_AXES(1), 0); }
static tn_tensor *row_variances(tn_tensor *x) { return tn_variance(x, TN_AXES(1), 0, 0); }
static tn_tensor *running_products(tn_tensor *x) { return tn_cumprod(x, 0, 0); }
static tn_tensor *shifted_acosh(tn_tensor *x) { return tn_acosh(tn_add(x, tn_num(1))); }
static tn_tensor *clipped(tn_tensor *x) { return tn_clip_by_norm(x, tn_num(1), TN_ALL_AXES); }
static tn_tensor *stacked_activations(tn_tensor *x) {
    x = tn_tanh(tn_sigmoid(tn_exp(tn_relu6(x))));
    return tn_relu(tn_leaky_relu(tn_gelu(tn_silu(tn_softplus(x))), 0.125));
}
/* Both activations receive the same gradient, which the first must leave as it is. */
static tn_tensor *summed_activations(tn_tensor *x) {
    return tn_tanh(tn_add(tn_sigmoid(x), tn_gelu_tanh(x)));
}
static tn_tensor *huber(tn_tensor *x, tn_tensor *y) { return tn_huber_loss(x, y, 0.25); }

typedef struct {
    tn_tensor *(*unary)(tn_tensor *x);
    tn_tensor *(*binary)(tn_tensor *x, tn_tensor *y);
    size_t temporaries; /* of an operand's size, that the sweep may hold at once */
} Case;

static const Case cases[] = {
    {.unary = tn_abs},
    {.unary = tn_square},
    {.unary = tn_reciprocal},
    {.unary = tn_sqrt},
    {.unary = tn_rsqrt},
    {.unary = tn_expm1},
    {.unary = tn_log1p},
    {.unary = tn_log_sigmoid},
    {.unary = tn_sin},
    {.unary = tn_cos},
    {.unary = tn_tan, .temporaries = 1},
    {.unary = tn_asin, .temporaries = 1},
    {.unary = tn_acos, .temporaries = 1},
    {.unary = tn_atan, .temporaries = 1},
    {.unary = tn_sinh},
    {.unary = tn_cosh},
    {.unary = tn_asinh},
    {.unary = shifted_acosh, .temporaries = 1},
    {.unary = tn_atanh, .temporaries = 1},
    {.unary = tn_erf},
    {.unary = tn_erfc},
    {.unary = tn_log_gamma},
    {.unary = tn_digamma},
    {.unary = stacked_activations},
    {.unary = summed_activations, .temporaries = 1},
    {.unary = row_maxima},
    {.unary = column_products, .temporaries = 1},
    {.unary = row_log_sums},
    {.unary = row_variances},
    {.unary = running_products, .temporaries = 1},
    {.unary = clipped, .temporaries = 4},
    {.binary = tn_divide},
    {.binary = tn_floor_mod},
    {.binary = tn_squared_difference, .temporaries = 1},
    {.binary = tn_pow, .temporaries = 2},
    {.binary = tn_atan2, .temporaries = 2},
    {.binary = tn_igammac},
    {.binary = tn_binary_cross_entropy},
    {.binary = huber},
};

static size_t bytes_of(tn_tensor *x) {
    return (size_t)tn_elements_of(x) * tn_dtype_size(tn_dtype_of(x));
}

/* Returns the bytes that a sweep took at its peak, beside the gradients. */
static size_t sweep(const Case *op, tn_tensor *const in[2], bool listened_to,
                    tn_tensor *gradients[2]) {
    const size_t count = op->unary ? 1 : 2;
    tn_scope scope = tn_scope_begin();
    if (listened_to) tn_tape_begin(in, count);
    tn_tape *tape = tn_tape_begin(in, count);
    tn_tensor *y = count == 1 ? op->unary(in[0]) : op->binary(in[0], in[1]);
    tn_tensor *seed = tn_full_like(y, 0.75);
    size_t needed = tn_live_bytes();
    tn_reset_peak_bytes();
    EXPECT_OK(tn_vjp(tape, y, seed, gradients, count));
    for (size_t i = 0; i < count; i++) needed += bytes_of(tn_keep(gradients[i]));
    const size_t peak = tn_peak_bytes();
    EXPECT_VALUES(tn_all(tn_equal(seed, tn_num(0.75)), TN_ALL_AXES, 0), 1);
    tn_scope_end(scope);
    return peak - needed;
}

static tn_tensor *fractions(tn_dtype dtype, tn_shape shape, uint64_t seed) {
    tn_rng rng = tn_rng_from_seed(seed);
    return tn_random_uniform(&rng, dtype, shape, 0.1, 0.9);
}

/* Returns the bytes of the temporaries. */
static size_t check_bits(const Case *op, tn_dtype dtype, tn_shape x_shape, tn_shape y_shape) {
    tn_tensor *in[2] = {fractions(dtype, x_shape, 1), fractions(dtype, y_shape, 2)};
    tn_tensor *saving[2] = {NULL};
    tn_tensor *keeping[2] = {NULL};
    const size_t extra = sweep(op, in, false, saving);
    sweep(op, in, true, keeping);
    for (int i = 0; i < 2 && keeping[i]; i++) EXPECT_SAME(saving[i], keeping[i]);
    return extra;
}

LOOP_TEST(reuse_saves_memory_and_changes_no_bit, COUNT_OF(cases)) {
    const tn_shape shape = TN_SHAPE(ROWS, COLUMNS);
    ck_assert_uint_le(check_bits(&cases[_i], TN_F32, shape, shape),
                      cases[_i].temporaries * BYTES + SMALL_CHANGE);
    check_bits(&cases[_i], TN_BF16, shape, shape);
}

static tn_tensor *complex_activations(tn_tensor *x, tn_tensor *y) {
    return tn_real(tn_tanh(tn_sigmoid(tn_exp(tn_complex(x, y)))));
}

TEST(reuse_changes_no_bit_of_complex_gradients) {
    check_bits(&(Case){.binary = complex_activations}, TN_F32, TN_SHAPE(COLUMNS),
               TN_SHAPE(COLUMNS));
}

/* Each of the three axes is cut. */
#define LARGE TN_SHAPE(2, 3, 180001)

static tn_tensor *row_clipped(tn_tensor *x) { return tn_clip_by_norm(x, tn_num(1), TN_AXES(2)); }

LOOP_TEST(slabs_save_memory_and_change_no_bit, 2) {
    tn_set_threads(1);
    const tn_dtype dtype = _i ? TN_F16 : TN_F32;
    const size_t bytes = (size_t)tn_shape_elements(LARGE) * tn_dtype_size(dtype);
    const Case op = _i ? (Case){.binary = huber} : (Case){.unary = tn_tan};
    ck_assert_uint_lt(check_bits(&op, dtype, LARGE, LARGE), bytes * 3 / 4);
}

TEST(slabs_follow_broadcast_operands) {
    tn_set_threads(3);
    check_bits(&(Case){.binary = tn_squared_difference}, TN_F32, TN_SHAPE(2, 1, 180001),
               TN_SHAPE(3, 1));
    check_bits(&(Case){.unary = row_clipped}, TN_F32, LARGE, TN_SCALAR);
}

static tn_tensor *total_maximum(tn_tensor *x) { return tn_max(x, TN_ALL_AXES, 0); }
static tn_tensor *total_log_sum(tn_tensor *x) { return tn_log_sum_exp(x, TN_ALL_AXES, 0); }
static tn_tensor *total_variance(tn_tensor *x) { return tn_variance(x, TN_ALL_AXES, 0, 0); }
static tn_tensor *sorted_rows(tn_tensor *x) { return tn_sort(x, -1, 0); }

static tn_tensor *grouped_maxima(tn_tensor *x) {
    tn_tensor *rows = tn_range(tn_int(0), tn_int(tn_shape_of(x).dims[0]), tn_int(1));
    return tn_unsorted_segment_max(x, tn_subtract(tn_floor_mod(rows, tn_int(50)), tn_int(1)), 50);
}

static tn_tensor *with_statistics(tn_tensor *x, tn_tensor *gain) {
    tn_tensor *fixed = tn_full_like(gain, 0.25);
    return tn_batch_norm_inference(x, gain, fixed, fixed, fixed, 0);
}

/* Of 2^23 terms each. */
static const struct {
    Case op;
    tn_dtype dtype;
    tn_shape x, y;
} large_cases[] = {
    {{.binary = tn_multiply}, TN_F32, {2, {8192, 1024}}, {1, {1024}}},
    {{.binary = tn_multiply}, TN_BF16, {2, {8192, 1024}}, {0, {0}}},
    {{.binary = tn_divide}, TN_F32, {2, {8192, 1}}, {1, {1024}}},
    {{.binary = tn_subtract}, TN_F64, {3, {16, 512, 1024}}, {2, {512, 1024}}},
    {{.binary = tn_pow}, TN_F32, {3, {4096, 2, 1}}, {3, {4096, 1, 1024}}},
    {{.binary = tn_maximum}, TN_F16, {2, {8192, 1024}}, {2, {8192, 1024}}},
    {{.binary = tn_matmul}, TN_F32, {2, {256, 128}}, {3, {256, 128, 2}}},
    {{.binary = tn_matmul}, TN_F32, {2, {1024, 1024}}, {3, {8, 1024, 2}}},
    {{.binary = with_statistics}, TN_F32, {2, {1 << 17, 64}}, {1, {64}}},
    {{.binary = with_statistics}, TN_BF16, {2, {1 << 17, 64}}, {1, {64}}},
    {{.unary = total_maximum}, TN_F16, {2, {8192, 1024}}, {0, {0}}},
    {{.unary = total_log_sum}, TN_BF16, {2, {8192, 1024}}, {0, {0}}},
    {{.unary = row_log_sums}, TN_F16, {2, {8192, 1024}}, {0, {0}}},
    {{.unary = total_variance}, TN_BF16, {2, {8192, 1024}}, {0, {0}}},
    {{.unary = column_products}, TN_F32, {2, {4, 1 << 21}}, {0, {0}}},
    {{.unary = running_products}, TN_BF16, {3, {4, 2, 1 << 20}}, {0, {0}}},
    {{.unary = sorted_rows}, TN_F32, {2, {1 << 17, 64}}, {0, {0}}},
    {{.unary = grouped_maxima}, TN_BF16, {2, {8192, 1024}}, {0, {0}}},
};

static tn_tensor *largest_size(tn_tensor *x) { return tn_max(tn_abs(x), TN_ALL_AXES, 0); }

LOOP_TEST(large_gradients_hold_nothing_of_full_size, COUNT_OF(large_cases)) {
    const Case *op = &large_cases[_i].op;
    const tn_dtype dtype = large_cases[_i].dtype;
    tn_tensor *in[2] = {fractions(dtype, large_cases[_i].x, 1),
                        fractions(dtype, large_cases[_i].y, 2)};
    tn_tensor *cut[2] = {NULL};
    tn_tensor *whole[2] = {NULL};
    tn_set_threads(2);
    ck_assert_uint_lt(sweep(op, in, false, cut), (1 << 23) * tn_dtype_size(dtype) / 3);
    sweep(op, in, true, whole);
    const double tolerance = tn_dtype_size(dtype) == 2 ? 0x1p-7 : dtype == TN_F32 ? 2e-6 : 4e-15;
    for (int i = 0; i < 2 && whole[i]; i++)
        ck_assert_double_le(tn_item(largest_size(tn_subtract(cut[i], whole[i]))),
                            tolerance * tn_item(largest_size(whole[i])));
}

TEST(sums_over_slabs_have_the_same_bits_on_any_threads) {
    tn_tensor *in[2] = {fractions(TN_F32, LARGE, 1), fractions(TN_F32, TN_SHAPE(3, 1), 2)};
    tn_tensor *gradients[2][2];
    for (int i = 0; i < 2; i++) {
        tn_set_threads(1 + 7 * i);
        sweep(&(Case){.binary = tn_divide}, in, false, gradients[i]);
    }
    EXPECT_SAME(gradients[0][1], gradients[1][1]);
}

/* They are made in one block, and must neither be copied out of it nor feel each other's writes. */
TEST(fused_gradients_are_separate_without_a_copy) {
    tn_tensor *in[3];
    for (int i = 0; i < 3; i++) in[i] = fractions(TN_F32, TN_SHAPE(8, 64, 16), (uint64_t)i);
    tn_tape *tape = tn_tape_begin(in, 3);
    tn_tensor *y = tn_attention(in[0], in[1], in[2], 0);
    tn_tensor *gradients[3];
    const size_t needed = tn_live_bytes() + 3 * bytes_of(y);
    tn_reset_peak_bytes();
    EXPECT_OK(tn_vjp(tape, y, y, gradients, 3));
    ck_assert_uint_le(tn_peak_bytes(), needed);

    tn_tensor *expected = tn_multiply(gradients[1], tn_num(2));
    tn_tape *later = tn_tape_begin(&gradients[1], 1);
    tn_tensor *squares = tn_square(gradients[1]);
    EXPECT_OK(tn_assign(gradients[0], tn_num(7)));
    tn_release(gradients[0]);
    tn_release(gradients[2]);
    tn_tensor *slope = NULL;
    EXPECT_OK(tn_gradients(later, squares, &slope, 1));
    EXPECT_SAME(slope, expected);
}

static bool attempt_slabs(void *x) {
    tn_tensor *source = x;
    tn_tape *tape = tn_tape_begin(&source, 1);
    tn_tensor *gradient = NULL;
    if (tn_gradients(tape, tn_global_norm(&source, 1), &gradient, 1)) return false;
    stop_failing_allocations();
    EXPECT_NEAR(tn_min(gradient, TN_ALL_AXES, 0), 1e-9, 1.0 / 1025);
    return true;
}

TEST(slabs_survive_failed_allocations) {
    tn_set_threads(4);
    ck_assert_int_gt(fail_each_allocation(attempt_slabs, ONES(TN_F32, 1025, 1025)), 10);
}

LOOP_TEST(a_loss_stores_no_terms, 2) {
    tn_tensor *x = fractions(_i ? TN_BF16 : TN_F32, TN_SHAPE(ROWS, COLUMNS), 1);
    tn_reset_peak_bytes();
    ck_assert(huber(x, x) && tn_mean_squared_error(x, x) && tn_binary_cross_entropy(x, tn_num(1)));
    ck_assert_uint_le(tn_peak_bytes(), tn_live_bytes() + SMALL_CHANGE);
}
