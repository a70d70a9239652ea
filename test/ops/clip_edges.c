/* Clipping at its bounds and at the ends of the range. */
#include "test/harness/harness.h"

static tn_tensor *clipped(tn_tensor *x, double limit) {
    tn_clip_by_global_norm(&x, 1, tn_num(limit), &x);
    EXPECT_OK(tn_error_code());
    return x;
}

LOOP_TEST(values_within_the_limit_come_back_bit_for_bit, 4) {
    tn_dtype dtype = (tn_dtype)(TN_F16 + _i);
    tn_tensor *x = VECTOR(dtype, 0.3, -0.0, ulp_in(dtype, 0), -1.7), *edge = VECTOR(dtype, 3, 4);
    EXPECT_SAME(clipped(x, 3), x);
    EXPECT_SAME(clipped(x, INFINITY), x);
    EXPECT_SAME(clipped(edge, 5), edge);
    EXPECT_VALUES(clipped(VECTOR(dtype, 0, 0), 0), 0, 0);
}

TEST(within_the_limit_the_gradient_is_the_identity) {
    static const double cases[][3] = {{3, 4, 5}, {3, 4, INFINITY}, {0, 0, 1}, {0, 0, 0}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        tn_tensor *x = VECTOR(TN_F32, cases[i][0], cases[i][1]), *gradient;
        tn_tape *tape = tn_tape_begin(&x, 1);
        EXPECT_OK(tn_vjp(tape, clipped(x, cases[i][2]), VECTOR(TN_F32, 2, 7), &gradient, 1));
        EXPECT_VALUES(gradient, 2, 7);
    }
}

TEST(the_norm_has_a_zero_gradient_at_zero) {
    tn_tensor *x = VECTOR(TN_F64, 0, 0), *gradient;
    tn_tape *tape = tn_tape_begin(&x, 1);
    EXPECT_OK(tn_gradients(tape, tn_global_norm(&x, 1), &gradient, 1));
    EXPECT_NEAR(gradient, 0, 0, 0);
}

LOOP_TEST(norms_neither_overflow_nor_underflow, 4) {
    tn_dtype dtype = (tn_dtype)(TN_F16 + _i);
    Real top = highest_in(dtype), huge = ldexpl(1, ilogbl(top) - 2), tiny = ulp_in(dtype, 0);
    tn_tensor *large = VECTOR(dtype, 3 * huge, 4 * huge),
              *small = VECTOR(dtype, 3 * tiny, 4 * tiny);
    EXPECT_NEAR(tn_global_norm(&large, 1), 2 * ulp_in(dtype, 5 * huge), 5 * huge);
    EXPECT_VALUES(tn_global_norm(&small, 1), 5 * tiny);
    EXPECT_NEAR(clipped(VECTOR(dtype, top, -top, top, top), 2), 4 * ulp_in(dtype, 1), 1, -1, 1, 1);
}

LOOP_TEST(a_non_finite_input_spoils_every_output, 4) {
    tn_tensor *x[] = {VECTOR(TN_F32, 1, _i % 2 ? NAN : INFINITY), VECTOR(TN_F32, 0, 2)};
    ck_assert_ptr_nonnull(tn_clip_by_global_norm(x, 2, tn_num(_i / 2 ? INFINITY : 1), x));
    EXPECT_VALUES(x[0], NAN, NAN);
    EXPECT_VALUES(x[1], NAN, NAN);
}

TEST(a_long_norm_does_not_drift) {
    tn_tensor *x = tn_full(TN_F32, TN_SHAPE(1000, 1000), 0.1);
    EXPECT_NEAR(tn_global_norm(&x, 1), 16 * FLT_EPSILON * 100, 1000 * (Real)0.1f);
}

TEST(a_bound_credits_x_and_the_lower_one_wins) {
    tn_tensor *in[] = {VECTOR(TN_F32, -2, -1, 1, 2, 5), VECTOR(TN_F32, -1, -1, -1, -1, 3),
                       SCALAR(TN_F32, 1)};
    tn_tensor *gradients[3];
    tn_tape *tape = tn_tape_begin(in, 3);
    tn_tensor *y = tn_clip_by_value(in[0], in[1], in[2]);
    EXPECT_VALUES(y, -1, -1, 1, 1, 3);
    EXPECT_OK(tn_gradients(tape, y, gradients, 3));
    EXPECT_VALUES(gradients[0], 0, 1, 1, 0, 0);
    EXPECT_VALUES(gradients[1], 1, 0, 0, 0, 1);
    EXPECT_VALUES(gradients[2], 1);
}

LOOP_TEST(each_row_has_its_own_fate, 4) {
    tn_dtype dtype = (tn_dtype)(TN_F16 + _i);
    Real top = highest_in(dtype), tiny = ulp_in(dtype, 0), limit = 5 * 64 * tiny,
         side = limit / sqrtl(2);
    tn_tensor *x = TENSOR(dtype, TN_SHAPE(5, 2), top, -top, 3 * 128 * tiny, 4 * 128 * tiny, tiny, 0,
                          INFINITY, 0, 1, NAN);
    EXPECT_NEAR(tn_clip_by_norm(x, SCALAR(dtype, limit), TN_AXES(1)), tiny * 0.75, side, -side,
                3 * 64 * tiny, 4 * 64 * tiny, tiny, 0, NAN, NAN, NAN, NAN);
}

TEST(an_average_norm_fits_where_the_norm_does_not) {
    tn_tensor *x = tn_full(TN_F64, TN_SHAPE(4), 0x1.8p1023);
    EXPECT_SAME(tn_clip_by_average_norm(x, tn_num(0x1.8p1022)), x);
    EXPECT_VALUES(tn_clip_by_average_norm(x, tn_num(1)), 2, 2, 2, 2);
}

TEST(an_overflowing_norm_has_the_right_gradient) {
    tn_tensor *x = tn_full(TN_F64, TN_SHAPE(4), 0x1p1023), *gradient;
    tn_tape *tape = tn_tape_begin(&x, 1);
    EXPECT_OK(tn_vjp(tape, clipped(x, 0x1p1022), VECTOR(TN_F64, 16, 0, 0, 0), &gradient, 1));
    EXPECT_VALUES(gradient, 3, -1, -1, -1);
}

TEST(an_infinite_limit_has_zero_second_derivatives) {
    tn_tensor *x = VECTOR(TN_F64, 3, 0), *first, *second;
    tn_tape *outer = tn_tape_begin(&x, 1), *inner = tn_tape_begin(&x, 1);
    EXPECT_OK(tn_gradients(inner, clipped(x, INFINITY), &first, 1));
    EXPECT_OK(tn_gradients(outer, first, &second, 1));
    EXPECT_NEAR(second, 0, 0, 0);
}

TEST(the_reported_norm_is_within_the_limit) {
    for (int i = 1; i < 50; i++) {
        tn_tensor *x = VECTOR(TN_F32, i, 0.3, 1.7);
        EXPECT_SAME(tn_clip_by_norm(x, tn_global_norm(&x, 1), TN_ALL_AXES), x);
    }
}

TEST(a_given_norm_that_is_not_finite_spoils_the_outputs) {
    tn_tensor *x = VECTOR(TN_F32, 0, 2), *y;
    EXPECT_VALUES(tn_clip_by_given_norm(&x, 1, tn_num(INFINITY), tn_num(INFINITY), &y), INFINITY);
    EXPECT_VALUES(y, NAN, NAN);
}

TEST(number_scalars_take_the_dtype_of_the_rest) {
    EXPECT_SAME(tn_clip_by_norm(tn_int(4), SCALAR(TN_F16, 2), TN_ALL_AXES), SCALAR(TN_F16, 2));
    REFUSES(tn_clip_by_norm(ONES(TN_F16, 2), tn_num(1e6), TN_ALL_AXES), TN_ERROR_RANGE, "f16");
}

TEST(threads_share_a_list_and_change_no_bit) {
    enum { COUNT = 12 };
    tn_tensor *x[COUNT], *alone[COUNT], *shared[COUNT];
    for (int i = 0; i < COUNT; i++) x[i] = tn_full(TN_F32, TN_SHAPE(100, 50 * i), 0.1 * i);
    x[3] = tn_transpose(x[3]);
    tn_tensor *norm = tn_clip_by_global_norm(x, COUNT, tn_num(1), alone);
    EXPECT_NEAR(tn_global_norm(alone, COUNT), 16 * FLT_EPSILON, 1);
    tn_set_threads(3);
    EXPECT_SAME(tn_clip_by_global_norm(x, COUNT, tn_num(1), shared), norm);
    for (int i = 0; i < COUNT; i++) EXPECT_SAME(shared[i], alone[i]);
}

TEST(global_norms_are_those_of_the_dense_equivalent) {
    tn_tensor *values = VECTOR(TN_F64, 5, -2), *gradient;
    tn_tape *tape = tn_tape_begin(&values, 1);
    tn_tensor *x[] = {tn_indexed_slices(VECTOR(TN_I32, 1, 1), values, TN_SHAPE(3)),
                      tn_to_sparse(VECTOR(TN_F64, 0, 4))};
    EXPECT_VALUES(tn_global_norm(x, 2), 5);
    tn_tensor *norm = tn_clip_by_global_norm(x, 2, tn_num(2.5), x);
    ck_assert_int_eq(tn_layout_of(x[0]), TN_INDEXED_SLICES);
    ck_assert_int_eq(tn_layout_of(x[1]), TN_SPARSE);
    EXPECT_VALUES(tn_to_dense(x[0]), 0, 1.5, 0);
    EXPECT_VALUES(tn_to_dense(x[1]), 0, 2);
    EXPECT_OK(tn_gradients(tape, norm, &gradient, 1));
    EXPECT_VALUES(gradient, 0.6, 0.6);
}

/* Contiguous rows take one pass, unless any is extreme. The same rows as columns never do. */
LOOP_TEST(rows_clip_alike_in_either_layout, 4) {
    const tn_dtype dtype = (tn_dtype)(TN_F16 + _i);
    const int64_t shapes[][2] = {{3000, 7}, {200, 171}, {5, 8193}};
    const double last_rows[] = {1, 0, 1e-30,
                                dtype == TN_F16   ? 1e4
                                : dtype == TN_F64 ? 1e200
                                                  : 1e30};
    tn_rng rng = tn_rng_from_seed(1);
    for (int i = 0; i < COUNT_OF(shapes) * COUNT_OF(last_rows); i++) {
        const int64_t rows = shapes[i % 3][0], columns = shapes[i % 3][1];
        tn_tensor *x = tn_random_normal(&rng, dtype, TN_SHAPE(rows, columns), 0, 1);
        tn_tensor *limit = tn_num(sqrt((double)columns));
        tn_assign(tn_slice(x, 0, rows - 1, rows, 1), tn_num(last_rows[i / 3]));
        tn_tensor *by_rows = tn_clip_by_norm(x, limit, TN_AXES(1));
        tn_tensor *by_columns = tn_clip_by_norm(tn_copy(tn_transpose(x)), limit, TN_AXES(0));
        tn_tensor *error = tn_abs(tn_subtract(by_rows, tn_transpose(by_columns)));
        EXPECT_NEAR(tn_max(error, TN_ALL_AXES, 0), 4 * ulp_in(dtype, 4), 0);
    }
}
