/* Records for tenon/hyperbolic.h. */
#include "test/ops/elementary.h"

static const Record records[] = {
    {UNARY(sinh, .real = sinhl, .value = csinhl), .dtypes = INEXACTS, .ulps = 2,
     .gradient = DIFFERENTIABLE},
    {UNARY(cosh, .real = coshl, .value = ccoshl), .dtypes = INEXACTS, .ulps = 2,
     .gradient = DIFFERENTIABLE},
    {UNARY(tanh, .real = tanhl, .value = ctanhl), .dtypes = INEXACTS, .ulps = 2,
     .gradient = DIFFERENTIABLE},
    {UNARY(asinh, .real = asinhl, .value = casinhl), .dtypes = INEXACTS, .ulps = 2,
     .gradient = DIFFERENTIABLE},
    {UNARY(acosh, .real = acoshl, .value = cacoshl), .dtypes = INEXACTS,
     .domain[0] = {.low = 1.1, .high = 8}, .ulps = 2, .gradient = DIFFERENTIABLE},
    {UNARY(atanh, .real = atanhl, .value = catanhl), .dtypes = INEXACTS,
     .domain[0] = {.low = -0.9, .high = 0.9}, .ulps = 2, .gradient = DIFFERENTIABLE},
};
RECORDS(records)

TEST(large_arguments_do_not_overflow_early) {
    for (int isa = 0; use_nth_isa(isa); isa++) {
        EXPECT_WITHIN(tn_sinh(SCALAR(TN_F32, -89.25)), 2, sinhl(-89.25));
        EXPECT_WITHIN(tn_cosh(SCALAR(TN_F64, -710.25)), 2, coshl(710.25));
        EXPECT_WITHIN(tn_asinh(SCALAR(TN_F32, -0x1p100)), 2, asinhl(-0x1p100));
        EXPECT_WITHIN(tn_acosh(SCALAR(TN_F64, DBL_MAX)), 2, acoshl(DBL_MAX));
    }
}

TEST(tanh_keeps_its_slope_in_the_tails) {
    for (tn_dtype dtype = TN_F32; dtype <= TN_C128; dtype++) {
        for (int x = -50; x <= 50; x += 20)
            EXPECT_WITHIN(slope_of(tn_tanh, SCALAR(dtype, x)), 8, powl(coshl(x), -2));
    }
}

TEST(inverse_slopes_neither_cancel_nor_overflow) {
    Real step = 0x1p-40L;
    EXPECT_WITHIN(slope_of(tn_asinh, SCALAR(TN_F64, -1e200)), 4, 1e-200);
    EXPECT_WITHIN(slope_of(tn_asinh, SCALAR(TN_C128, 1e200)), 4, 1e-200);
    EXPECT_WITHIN(slope_of(tn_acosh, SCALAR(TN_F64, 1e200)), 4, 1e-200);
    EXPECT_WITHIN(slope_of(tn_acosh, SCALAR(TN_F64, 1 + step)), 4, 1 / sqrtl(step * (2 + step)));
    EXPECT_WITHIN(slope_of(tn_atanh, SCALAR(TN_F64, 1 - step)), 4, 1 / (step * (2 - step)));
}

TEST(slopes_on_a_branch_cut_follow_the_sign_of_zero) {
    for (int side = -1; side <= 1; side += 2) {
        tn_tensor *above_i = SCALAR(TN_C128, complex_value(0.0 * side, 1.25));
        tn_tensor *below_one = SCALAR(TN_C128, complex_value(-1.25, 0.0 * side));
        EXPECT_WITHIN(slope_of(tn_asinh, above_i), 4, side / 0.75L * I);
        EXPECT_WITHIN(slope_of(tn_acosh, below_one), 4, -1 / 0.75L);
    }
}
