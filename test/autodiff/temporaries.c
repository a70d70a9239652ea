/* Rules write over their own temporaries, unless a tape is listening. */
#include "test/harness/harness.h"

enum { ROWS = 3, COLUMNS = 22003, BYTES = ROWS * COLUMNS * sizeof(float), SMALL_CHANGE = 4096 };

static tn_tensor *row_maxima(tn_tensor *x) { return tn_max(x, TN_AXES(1), 0); }
static tn_tensor *column_products(tn_tensor *x) { return tn_prod(x, TN_AXES(0), 0); }
static tn_tensor *row_log_sums(tn_tensor *x) { return tn_log_sum_exp(x, TN_AXES(1), 0); }
static tn_tensor *row_variances(tn_tensor *x) { return tn_variance(x, TN_AXES(1), 0, 0); }
static tn_tensor *running_products(tn_tensor *x) { return tn_cumprod(x, 0, 0); }
static tn_tensor *shifted_acosh(tn_tensor *x) { return tn_acosh(tn_add(x, tn_num(1))); }
static tn_tensor *clipped(tn_tensor *x) { return tn_clip_by_norm(x, tn_num(1), TN_ALL_AXES); }
static tn_tensor *huber(tn_tensor *x, tn_tensor *y) { return tn_huber_loss(x, y, 0.25); }

static const struct {
    tn_tensor *(*unary)(tn_tensor *x);
    tn_tensor *(*binary)(tn_tensor *x, tn_tensor *y);
    size_t temporaries; /* of an operand's size, that the sweep may hold at once */
} cases[] = {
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
    {.unary = row_maxima},
    {.unary = column_products, .temporaries = 1},
    {.unary = row_log_sums},
    {.unary = row_variances},
    {.unary = running_products, .temporaries = 2},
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

/* Returns the bytes that an f32 sweep took at its peak, beside the gradients. */
static size_t sweep(int index, tn_tensor *const in[2], bool listened_to, tn_tensor *gradients[2]) {
    const size_t count = cases[index].unary ? 1 : 2;
    tn_scope scope = tn_scope_begin();
    if (listened_to) tn_tape_begin(in, count);
    tn_tape *tape = tn_tape_begin(in, count);
    tn_tensor *y = count == 1 ? cases[index].unary(in[0]) : cases[index].binary(in[0], in[1]);
    tn_tensor *seed = tn_full_like(y, 0.75);
    const size_t before = tn_live_bytes();
    tn_reset_peak_bytes();
    EXPECT_OK(tn_vjp(tape, y, seed, gradients, count));
    for (size_t i = 0; i < count; i++) tn_keep(gradients[i]);
    const size_t peak = tn_peak_bytes() - before;
    tn_scope_end(scope);
    return peak - count * BYTES;
}

static void check_case(int index, tn_dtype dtype) {
    tn_rng rng = tn_rng_from_seed(1);
    tn_tensor *in[2];
    for (int i = 0; i < 2; i++)
        in[i] = tn_random_uniform(&rng, dtype, TN_SHAPE(ROWS, COLUMNS), 0.1, 0.9);
    tn_tensor *reusing[2] = {NULL};
    tn_tensor *keeping[2] = {NULL};
    const size_t extra = sweep(index, in, false, reusing);
    if (dtype == TN_F32) ck_assert_uint_le(extra, cases[index].temporaries * BYTES + SMALL_CHANGE);
    sweep(index, in, true, keeping);
    for (int i = 0; i < 2 && keeping[i]; i++) EXPECT_SAME(reusing[i], keeping[i]);
}

LOOP_TEST(reuse_saves_memory_and_changes_no_bit, COUNT_OF(cases)) {
    check_case(_i, TN_F32);
    check_case(_i, TN_BF16);
}
