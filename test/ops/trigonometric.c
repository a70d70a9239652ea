/* Records for tenon/trigonometric.h. */
#include "test/ops/elementary.h"

static const Record records[] = {
    {UNARY(sin, .real = sinl, .value = csinl), .dtypes = INEXACTS, .ulps = 2,
     .gradient = DIFFERENTIABLE},
    {UNARY(cos, .real = cosl, .value = ccosl), .dtypes = INEXACTS, .ulps = 2,
     .gradient = DIFFERENTIABLE},
    {UNARY(tan, .real = tanl, .value = ctanl), .dtypes = INEXACTS,
     .domain[0] = {.low = -1.4, .high = 1.4}, .ulps = 2, .gradient = DIFFERENTIABLE},
    {UNARY(asin, .real = asinl, .value = casinl), .dtypes = INEXACTS,
     .domain[0] = {.low = -0.9, .high = 0.9}, .ulps = 2, .gradient = DIFFERENTIABLE},
    {UNARY(acos, .real = acosl, .value = cacosl), .dtypes = INEXACTS,
     .domain[0] = {.low = -0.9, .high = 0.9}, .ulps = 2, .gradient = DIFFERENTIABLE},
    {UNARY(atan, .real = atanl, .value = catanl), .dtypes = INEXACTS, .ulps = 2,
     .gradient = DIFFERENTIABLE},
    {BINARY(atan2, .real = atan2l), .dtypes = FLOATS, .ulps = 2, .gradient = DIFFERENTIABLE},
};
RECORDS(records)

/* The reduction cancels most at multiples of pi / 2. These run to beyond the fast path's end. */
LOOP_TEST(roots_keep_their_relative_accuracy, 2) {
    tn_dtype dtype = _i ? TN_F64 : TN_F32;
    for (int isa = 0; use_nth_isa(isa); isa++) {
        for (int n = 1; n < 4000000; n += 1 + n / 200) {
            Real x = creall(round_in(dtype, n * acosl(0)));
            EXPECT_WITHIN(tn_sin(SCALAR(dtype, x)), 2, sinl(x));
            EXPECT_WITHIN(tn_cos(SCALAR(dtype, x)), 2, cosl(x));
        }
    }
}

TEST(peaks_are_one_and_nothing_exceeds_them) {
    tn_tensor *offsets = tn_linspace(SCALAR(TN_F32, -0.002), SCALAR(TN_F32, 0.002), 100001);
    for (int isa = 0; use_nth_isa(isa); isa++) {
        EXPECT_VALUES(tn_max(tn_sin(tn_add(offsets, tn_num(M_PI_2))), TN_AXES(0), 0), 1);
        EXPECT_VALUES(tn_max(tn_cos(offsets), TN_AXES(0), 0), 1);
        EXPECT_VALUES(tn_sin(VECTOR(TN_F32, M_PI_2, -M_PI_2)), 1, -1);
        EXPECT_VALUES(tn_cos(VECTOR(TN_F32, 0, 1e-5, M_PI)), 1, 1, -1);
    }
}

TEST(slopes_neither_cancel_nor_overflow) {
    Real near_one = 1 - 0x1p-40L, root = sqrtl(0x1p-39L - 0x1p-80L);
    EXPECT_WITHIN(slope_of(tn_asin, SCALAR(TN_F64, near_one)), 4, 1 / root);
    EXPECT_WITHIN(slope_of(tn_acos, SCALAR(TN_F64, -near_one)), 4, -1 / root);
    EXPECT_VALUES(slope_of(tn_asin, VECTOR(TN_F32, 1, -1, 2)), INFINITY, INFINITY, NAN);
    EXPECT_VALUES(slope_of(tn_atan, VECTOR(TN_F32, 0x1p70, INFINITY)), 0x1p-140, 0);
    EXPECT_WITHIN(slope_of(tn_atan, SCALAR(TN_C128, near_one * I)), 8, 1 / (root * root));
    EXPECT_WITHIN(slope_of(tn_tan, SCALAR(TN_C128, 30 * I)), 8, powl(coshl(30), -2));
}

TEST(tiny_angles_are_rounded_correctly) {
    tn_tensor *y = SCALAR(TN_F32, -0.27196917), *x = SCALAR(TN_F32, 2.72236566e38);
    for (int isa = 0; use_nth_isa(isa); isa++)
        EXPECT_VALUES(tn_atan2(y, x), atan2l(tn_item(y), tn_item(x)));
}

TEST(atan2_has_gradients_at_any_scale) {
    for (int exponent = -1000; exponent <= 1000; exponent += 250) {
        Real scale = ldexpl(1, exponent);
        tn_tensor *y = SCALAR(TN_F64, 3 * scale), *x = SCALAR(TN_F64, 4 * scale);
        EXPECT_WITHIN(partial_of(tn_atan2, 0, y, x), 4, 0.16L / scale);
        EXPECT_WITHIN(partial_of(tn_atan2, 1, y, x), 4, -0.12L / scale);
    }
    for (int operand = 0; operand < 2; operand++)
        EXPECT_NEAR(partial_of(tn_atan2, operand, SCALAR(TN_F32, 0), SCALAR(TN_F32, 0)), 0, 0);
}

TEST(slopes_on_a_branch_cut_follow_the_sign_of_zero) {
    for (int side = -1; side <= 1; side += 2) {
        for (int end = -1; end <= 1; end += 2) {
            tn_tensor *z = SCALAR(TN_C128, complex_value(1.25 * end, 0.0 * side));
            EXPECT_WITHIN(slope_of(tn_asin, z), 4, -side * end / 0.75L * I);
        }
    }
}

TEST(atan2_is_flat_at_infinity) {
    tn_tensor *operands[] = {VECTOR(TN_F32, INFINITY, 2, -INFINITY),
                             VECTOR(TN_F32, 3, -INFINITY, INFINITY)};
    tn_tensor *gradients[2];
    tn_tape *tape = tn_tape_begin(operands, 2);
    tn_gradients(tape, tn_atan2(operands[0], operands[1]), gradients, 2);
    EXPECT_VALUES(tn_abs(gradients[0]), 0, 0, 0);
    EXPECT_VALUES(tn_abs(gradients[1]), 0, 0, 0);
}
