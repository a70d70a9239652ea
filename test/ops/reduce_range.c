/* Reductions and scans whose results fit, though naive intermediates overflow or drift. */
#include "test/harness/harness.h"

static const tn_dtype wide_ranges[] = {TN_BF16, TN_F32, TN_F64, TN_C64, TN_C128};

static double top_of(tn_dtype dtype) {
    return dtype == TN_F64 || dtype == TN_C128 ? 0x1p1023 : 0x1p127;
}

/* Beside a line of tiny numbers, which must not suffer, and one with a true infinity. */
LOOP_TEST(sums_and_means_survive_overflow, 2 * COUNT_OF(wide_ranges)) {
    const tn_dtype dtype = wide_ranges[_i / 2];
    const double top = top_of(dtype);
    const int axis = _i % 2;
    tn_tensor *x = tn_tile(TENSOR(dtype, TN_SHAPE(1, 3), top, 4 / top, INFINITY), TN_SHAPE(256, 1));
    tn_tensor *both_signs =
        tn_concat((tn_tensor *[]){x, tn_negate(tn_slice(x, 0, 1, 256, 1))}, 2, 0);
    if (axis) {
        x = tn_copy(tn_transpose(x));
        both_signs = tn_copy(tn_transpose(both_signs));
    }
    for (int isa = 0; use_nth_isa(isa); isa++) {
        EXPECT_VALUES(tn_mean(x, TN_AXES(axis), 0), top, 4 / top, INFINITY);
        EXPECT_VALUES(tn_sum(both_signs, TN_AXES(axis), 0), top, 4 / top, NAN);
    }
}

LOOP_TEST(a_variance_fits_where_its_sum_of_squares_does_not, 2) {
    const tn_dtype dtype = _i ? TN_F64 : TN_F32;
    const double size = _i ? 0x1p511 : 0x1p63;
    tn_tensor *x = tn_tile(TENSOR(dtype, TN_SHAPE(2, 2), size, 1, -size, 3), TN_SHAPE(512, 1));
    tn_tape *tape = tn_tape_begin(&x, 1);
    tn_tensor *variance = tn_variance(x, TN_AXES(0), 0, 0);
    EXPECT_NEAR(tn_divide(variance, VECTOR(dtype, size * size, 1)), 1e-14, 1, 1);
    EXPECT_VALUES(tn_slice(gradient_of(tape, variance), 0, 0, 1, 1), size / 512, -1.0 / 512);
}

static void expect_ratios_of_one(tn_tensor *got, tn_tensor *exact) {
    tn_tensor *ratios = tn_divide(tn_cast(got, tn_dtype_of(exact)), exact);
    EXPECT_NEAR(tn_max(tn_abs(tn_subtract(ratios, tn_num(1))), TN_ALL_AXES, 0), 4 * FLT_EPSILON, 0);
}

static tn_tensor *gradient_through(tn_tensor *x, bool is_running) {
    tn_tape *tape = tn_tape_begin(&x, 1);
    return gradient_of(tape, is_running ? tn_cumprod(x, 0, 0) : tn_prod(x, TN_AXES(0), 0));
}

/* Along a row and down columns, both long enough to be split. */
LOOP_TEST(long_products_do_not_drift, 4) {
    const tn_dtype dtype = _i % 2 ? TN_C64 : TN_F32, wide = _i % 2 ? TN_C128 : TN_F64;
    tn_rng rng = tn_rng_from_seed(1);
    const tn_shape shape = _i / 2 ? TN_SHAPE(50000, 3) : TN_SHAPE(150001);
    tn_tensor *x = tn_cast(tn_exp(tn_random_uniform(&rng, TN_F32, shape, -7e-7, 7e-7)), dtype);
    tn_tensor *exact = tn_cast(x, wide);
    expect_ratios_of_one(tn_prod(x, TN_AXES(0), 0), tn_prod(exact, TN_AXES(0), 0));
    expect_ratios_of_one(tn_cumprod(x, 0, TN_REVERSE), tn_cumprod(exact, 0, TN_REVERSE));
    for (int is_running = 0; is_running < 2; is_running++)
        expect_ratios_of_one(gradient_through(x, is_running), gradient_through(exact, is_running));
}

TEST(a_running_product_returns_from_beyond_the_range) {
    tn_tensor *ends[] = {VECTOR(TN_F32, 0x1p-100, 0x1p-100), ONES(TN_F32, 200000),
                         VECTOR(TN_F32, 0x1p100, 0x1p100)};
    EXPECT_VALUES(tn_slice(tn_cumprod(tn_concat(ends, 3, 0), 0, 0), 0, 200001, 200004, 1), 0,
                  0x1p-100, 1);
}

TEST(the_gradients_of_products_need_only_fit_themselves) {
    tn_tensor *x = VECTOR(TN_F32, 0x1p100, 0x1p100, 2, 0x1p-100, 0x1p-100);
    tn_tape *tape = tn_tape_begin(&x, 1);
    tn_tensor *products[] = {tn_prod(x, TN_ALL_AXES, 0), tn_slice(tn_cumprod(x, 0, 0), 0, 4, 5, 1)};
    for (int i = 0; i < 2; i++)
        EXPECT_VALUES(gradient_of(tape, products[i]), 0x1p-99, 0x1p-99, 1, 0x1p101, 0x1p101);
}
