/* The edge rules of tenon/reduce.h. */
#include "test/harness/harness.h"

/* Equal terms are the worst case for a running sum, since every rounding errs the same way. */
LOOP_TEST(long_sums_do_not_drift, 4) {
    enum { LENGTH = 500003 };
    tn_dtype dtype = (tn_dtype)(TN_F16 + _i);
    Real term = creall(round_in(dtype, 0.1)), bound = 16 * ulp_in(dtype, 1) * term;
    tn_tensor *rows = tn_full(dtype, TN_SHAPE(2, LENGTH), 0.1);
    tn_tensor *columns = tn_reshape(rows, TN_SHAPE(LENGTH, 2));
    tn_tensor *repeated = tn_broadcast_to(tn_full(dtype, TN_SHAPE(2), 0.1), TN_SHAPE(LENGTH, 2));
    tn_tensor *tall[] = {columns, tn_transpose(rows), repeated};
    for (int isa = 0; use_nth_isa(isa); isa++) {
        for (int i = 0; i < COUNT_OF(tall); i++) {
            EXPECT_NEAR(tn_sum(tall[i], TN_AXES(0), 0), bound * LENGTH, term * LENGTH,
                        term * LENGTH);
            EXPECT_NEAR(tn_mean(tall[i], TN_ALL_AXES, 0), bound, term);
        }
    }
}

/* Whole vectors of rows and the rows left over take different loops. */
LOOP_TEST(equal_short_rows_have_equal_sums, 2) {
    enum { ROWS = 35, TRIES = 8 };
    tn_rng rng = tn_rng_from_seed(1);
    for (int isa = 0; use_nth_isa(isa); isa++) {
        for (int64_t width = 2; width <= 130; width += width < 17 ? 1 : 9) {
            tn_tensor *rows =
                tn_random_uniform(&rng, _i ? TN_F64 : TN_F32, TN_SHAPE(TRIES, 1, width), -1, 1);
            tn_tensor *repeated = tn_copy(tn_broadcast_to(rows, TN_SHAPE(TRIES, ROWS, width)));
            tn_tensor *sums = tn_sum(repeated, TN_AXES(2), 0);
            EXPECT_SAME(tn_max(sums, TN_AXES(1), 0), tn_min(sums, TN_AXES(1), 0));
        }
    }
}

/* Narrow rows are joined into wide ones. Whole numbers give the same results in any order. */
LOOP_TEST(narrow_columns_reduce_as_their_transposes_do, 4) {
    static const tn_dtype dtypes[] = {TN_F32, TN_F64, TN_I32, TN_U64};
    tn_tensor *(*const ops[])(tn_tensor *, tn_axes, unsigned) = {tn_sum, tn_max, tn_min};
    tn_rng rng = tn_rng_from_seed(1);
    for (int64_t width = 3; width <= 16; width++) {
        tn_tensor *drawn =
            tn_random_uniform(&rng, TN_F32, TN_SHAPE(384 + width % 3, width), 0, 9999);
        tn_tensor *x = tn_cast(tn_floor(drawn), dtypes[_i]), *turned = tn_copy(tn_transpose(x));
        for (int isa = 0; use_nth_isa(isa); isa++)
            for (int i = 0; i < COUNT_OF(ops); i++)
                EXPECT_SAME(ops[i](x, TN_AXES(0), 0), ops[i](turned, TN_AXES(1), 0));
    }
}

/* A few rows are combined in registers, and so are halves on their way into a longer reduction.
 * Whole numbers have the same sums in any order, and f64 views with a step take neither way. */
LOOP_TEST(stacks_and_halves_reduce_as_other_operands_do, 5) {
    static const tn_dtype dtypes[] = {TN_F16, TN_BF16, TN_F32, TN_F64, TN_I32};
    const tn_shape shapes[] = {TN_SHAPE(9, 1, 37),   TN_SHAPE(30, 5, 3),    TN_SHAPE(70, 19, 33),
                               TN_SHAPE(2, 3, 8237), TN_SHAPE(2, 83, 1030), TN_SHAPE(5, 301, 1),
                               TN_SHAPE(3, 1100, 1), TN_SHAPE(110, 5, 32),  TN_SHAPE(1, 70003, 1)};
    tn_rng rng = tn_rng_from_seed(1);
    tn_set_threads(1 + _i % 3);
    for (int i = 0; i < COUNT_OF(shapes); i++) {
        tn_shape doubled = shapes[i];
        doubled.dims[2] *= 2;
        tn_tensor *drawn = tn_round(tn_random_uniform(&rng, TN_F64, doubled, -4, 4));
        tn_tensor *plain = tn_slice(drawn, 2, 0, doubled.dims[2], 2);
        tn_tensor *x = tn_cast(plain, dtypes[_i]);
        tn_tensor *const expected[] = {tn_cast(tn_sum(plain, TN_AXES(1), 0), dtypes[_i]),
                                       tn_cast(tn_max(plain, TN_AXES(1), 0), dtypes[_i]),
                                       tn_cast(tn_min(plain, TN_AXES(1), 0), dtypes[_i]),
                                       tn_argmax(plain, 1, TN_I64), tn_argmin(plain, 1, TN_I32)};
        tn_tensor *means =
            tn_cast(tn_cast(tn_mean(plain, TN_AXES(1), 0), _i == 3 ? TN_F64 : TN_F32), dtypes[_i]);
        for (int isa = 0; use_nth_isa(isa); isa++) {
            tn_tensor *const found[] = {tn_sum(x, TN_AXES(1), 0), tn_max(x, TN_AXES(1), 0),
                                        tn_min(x, TN_AXES(1), 0), tn_argmax(x, 1, TN_I64),
                                        tn_argmin(x, 1, TN_I32)};
            /* A zero's sign may differ. */
            for (int k = 0; k < COUNT_OF(found); k++)
                EXPECT_VALUES(tn_all(tn_equal(found[k], expected[k]), TN_ALL_AXES, 0), 1);
            EXPECT_VALUES(tn_all(tn_equal(tn_mean(x, TN_AXES(1), 0), means), TN_ALL_AXES, 0), 1);
        }
    }
}

TEST(a_stacks_sum_survives_an_overflow_on_its_way) {
    tn_tensor *column = TENSOR(TN_F32, TN_SHAPE(1, 3, 1), 0x1p127, 0x1p127, -0x1p127);
    tn_tensor *x = tn_copy(tn_broadcast_to(column, TN_SHAPE(2, 3, 20)));
    EXPECT_SAME(tn_sum(x, TN_AXES(1), 0), tn_full(TN_F32, TN_SHAPE(2, 20), 0x1p127));
}

TEST(integer_means_are_exact) {
    for (tn_dtype dtype = TN_I8; dtype <= TN_U64; dtype++) {
        Real high = highest_in(dtype), low = lowest_in(dtype);
        EXPECT_VALUES(tn_mean(VECTOR(dtype, high, high, high - 1), TN_ALL_AXES, 0), high - 1);
        EXPECT_VALUES(tn_mean(VECTOR(dtype, low, low, low + 1), TN_ALL_AXES, 0), low + (low < 0));
        tn_tensor *many = tn_copy(tn_broadcast_to(SCALAR(dtype, high), TN_SHAPE(65536)));
        EXPECT_VALUES(tn_mean(many, TN_ALL_AXES, 0), high);
    }
}

TEST(a_half_mean_survives_a_sum_that_overflows) {
    EXPECT_VALUES(tn_mean(tn_full(TN_F16, TN_SHAPE(100), 60000), TN_ALL_AXES, 0), 60000);
}

/* Two columns of zeros, with `value` in the first one at `position` and again at the end. */
static tn_tensor *planted(tn_dtype dtype, int64_t length, int64_t position, Real value) {
    tn_tensor *x = tn_zeros(dtype, TN_SHAPE(length, 2)), *column = tn_slice(x, 1, 0, 1, 1);
    EXPECT_OK(tn_assign(tn_slice(column, 0, position, position + 1, 1), SCALAR(dtype, value)));
    EXPECT_OK(tn_assign(tn_slice(column, 0, -1, length, 1), SCALAR(dtype, value)));
    return x;
}

static void expect_first_wins(tn_dtype dtype, int64_t length, int64_t position, Real value) {
    tn_scope scope = tn_scope_begin();
    tn_tensor *columns = planted(dtype, length, position, value);
    tn_tensor *operands[] = {columns, tn_copy(tn_transpose(columns))};
    for (int axis = 0; axis < 2; axis++) {
        tn_tensor *x = operands[axis], *negated = tn_subtract(tn_num(0), x);
        EXPECT_VALUES(tn_max(x, TN_AXES(axis), 0), value, 0);
        EXPECT_VALUES(tn_min(negated, TN_AXES(axis), 0), -value, 0);
        EXPECT_VALUES(tn_argmax(x, axis, TN_I64), position, 0);
        EXPECT_VALUES(tn_argmin(negated, axis, TN_I32), position, 0);
    }
    tn_scope_end(scope);
}

LOOP_TEST(nan_wins_and_the_first_extreme_counts, 4) {
    tn_dtype dtype = (tn_dtype)(TN_F16 + _i);
    for (int isa = 0; use_nth_isa(isa); isa++) {
        for (int position = 0; position < 70; position += 3) {
            expect_first_wins(dtype, 70, position, NAN);
            expect_first_wins(dtype, 70, position, 5);
        }
        EXPECT_VALUES(tn_argmax(VECTOR(dtype, INFINITY, NAN, NAN), 0, TN_I32), 1);
        EXPECT_VALUES(tn_argmax(VECTOR(dtype, -INFINITY, -INFINITY), 0, TN_I32), 0);
    }
    tn_set_threads(3);
    expect_first_wins(dtype, 200001, 77777, NAN);
    expect_first_wins(dtype, 200001, 77777, 5);
}

/* Long runs are read as several streams, and searched in two stages. */
LOOP_TEST(an_extreme_is_found_anywhere_in_a_long_row, 3) {
    const tn_dtype dtypes[] = {TN_I8, TN_F32, TN_F64};
    for (int isa = 0; use_nth_isa(isa); isa++) {
        for (int length = 1001; length < 200000; length *= 12) {
            for (int position = 0; position < length; position += length / 9) {
                expect_first_wins(dtypes[_i], length, position, 5);
                if (_i) expect_first_wins(dtypes[_i], length, position, NAN);
            }
        }
    }
}

TEST(reductions_over_nothing_give_their_identity) {
    tn_tensor *floats = ONES(TN_F32, 0), *integers = ONES(TN_I16, 0);
    EXPECT_VALUES(tn_sum(floats, TN_ALL_AXES, 0), 0);
    EXPECT_VALUES(tn_mean(floats, TN_ALL_AXES, 0), NAN);
    EXPECT_VALUES(tn_mean(integers, TN_ALL_AXES, 0), 0);
    EXPECT_VALUES(tn_max(floats, TN_ALL_AXES, 0), -INFINITY);
    EXPECT_VALUES(tn_min(integers, TN_ALL_AXES, 0), INT16_MAX);
}

TEST(ties_share_the_gradient) {
    tn_tensor *x = TENSOR(TN_F32, TN_SHAPE(2, 4), 3, 1, 3, 2, 5, 5, 5, 5), *gradient;
    tn_tape *tape = tn_tape_begin(&x, 1);
    EXPECT_OK(tn_gradients(tape, tn_max(x, TN_AXES(1), 0), &gradient, 1));
    EXPECT_VALUES(gradient, 0.5, 0, 0.5, 0, 0.25, 0.25, 0.25, 0.25);
    EXPECT_OK(tn_gradients(tape, tn_min(x, TN_AXES(1), 0), &gradient, 1));
    EXPECT_VALUES(gradient, 0, 1, 0, 0, 0.25, 0.25, 0.25, 0.25);
}

/* Row i holds a single 1, in column i % width. */
static void expect_marked_rows(tn_dtype dtype, int64_t width) {
    enum { ROWS = 133 };
    Array marks = host_array(dtype, TN_SHAPE(ROWS, width));
    Array places = host_array(TN_I64, TN_SHAPE(ROWS));
    Array totals = host_array(dtype, TN_SHAPE(width));
    for (int64_t i = 0; i < ROWS; i++) {
        marks.at[i * width + i % width] = 1;
        places.at[i] = i % width;
        totals.at[i % width] += 1;
    }
    tn_tensor *x = tensor_of(&marks), *ones = ONES(dtype, ROWS);
    EXPECT_SAME(tn_sum(x, TN_AXES(1), 0), ones);
    EXPECT_SAME(tn_max(x, TN_AXES(1), 0), ones);
    EXPECT_SAME(tn_prod(tn_add(x, tn_int(1)), TN_AXES(1), 0), tn_add(ones, ones));
    EXPECT_SAME(tn_count_non_zero(x, TN_AXES(1), 0), ONES(TN_I64, ROWS));
    EXPECT_SAME(tn_argmax(x, 1, TN_I64), tensor_of(&places));
    EXPECT_SAME(tn_argmax(tn_copy(tn_transpose(x)), 0, TN_I64), tensor_of(&places));
    EXPECT_SAME(tn_sum(x, TN_AXES(0), 0), tensor_of(&totals));
}

LOOP_TEST(every_width_keeps_its_rows_apart, 5) {
    const tn_dtype dtypes[] = {TN_U8, TN_I16, TN_F16, TN_F32, TN_F64};
    for (int isa = 0; use_nth_isa(isa); isa++)
        for (int width = 1; width < 300; width += width < 18 ? 1 : width / 3)
            expect_marked_rows(dtypes[_i], width);
}

LOOP_TEST(no_partial_product_leaves_the_range, 2) {
    tn_dtype dtype = (tn_dtype)(TN_F32 + _i);
    Real huge = _i ? 0x1p1000L : 0x1p120L, least = ulp_in(dtype, 0);
    for (int isa = 0; use_nth_isa(isa); isa++) {
        EXPECT_VALUES(tn_prod(VECTOR(dtype, huge, 1 / huge, huge, 3, 1 / huge), TN_ALL_AXES, 0), 3);
        EXPECT_VALUES(tn_prod(VECTOR(dtype, least, least, huge, huge), TN_ALL_AXES, 0),
                      least * huge * least * huge);
        EXPECT_VALUES(tn_prod(VECTOR(dtype, least, 3), TN_ALL_AXES, 0), 3 * least);
        EXPECT_VALUES(tn_prod(VECTOR(dtype, huge, -huge, huge), TN_ALL_AXES, 0), -INFINITY);
        EXPECT_VALUES(tn_prod(VECTOR(dtype, 0, INFINITY), TN_ALL_AXES, 0), NAN);
        tn_tensor *twos = tn_full(dtype, TN_SHAPE(200000), 2);
        EXPECT_OK(tn_assign(tn_slice(twos, 0, -1, 200000, 1), tn_num(0)));
        EXPECT_VALUES(tn_prod(twos, TN_ALL_AXES, 0), 0);
    }
}

TEST(derivatives_of_a_product_are_exact_at_zeros) {
    tn_tensor *x = TENSOR(TN_F32, TN_SHAPE(2, 2), 0, 3, 0, 5);
    tn_tape *third = tn_tape_begin(&x, 1), *second = tn_tape_begin(&x, 1);
    tn_tape *first = tn_tape_begin(&x, 1);
    tn_tensor *slope = gradient_of(first, tn_prod(x, TN_ALL_AXES, 0));
    tn_tensor *curvature = gradient_of(second, slope);
    EXPECT_VALUES(slope, 0, 0, 0, 0);
    EXPECT_VALUES(curvature, 15, 0, 15, 0);
    EXPECT_VALUES(gradient_of(third, curvature), 16, 10, 16, 6);
}

LOOP_TEST(log_sum_exp_holds_at_the_extremes, 2) {
    tn_dtype dtype = (tn_dtype)(TN_F32 + _i);
    Real top = highest_in(dtype);
    tn_tensor *pairs = TENSOR(dtype, TN_SHAPE(6, 2), INFINITY, INFINITY, -INFINITY, -INFINITY,
                              INFINITY, NAN, top, -top, 0, -INFINITY, top, top);
    tn_tensor *row = tn_full(dtype, TN_SHAPE(3001), -60);
    EXPECT_OK(tn_assign(tn_slice(row, 0, 2000, 2001, 1), tn_num(0)));
    tn_tensor *columns = tn_copy(tn_transpose(tn_broadcast_to(row, TN_SHAPE(9, 3001))));
    Real rest = 3000 * expl(-60), bound = 16 * ulp_in(dtype, rest);
    for (int isa = 0; use_nth_isa(isa); isa++) {
        EXPECT_VALUES(tn_log_sum_exp(pairs, TN_AXES(1), 0), INFINITY, -INFINITY, NAN, top, 0, top);
        EXPECT_NEAR(tn_log_sum_exp(row, TN_ALL_AXES, 0), bound, rest);
        EXPECT_NEAR(tn_max(tn_log_sum_exp(columns, TN_AXES(0), 0), TN_ALL_AXES, 0), bound, rest);
    }
    tn_tape *tape = tn_tape_begin(&pairs, 1);
    EXPECT_VALUES(gradient_of(tape, tn_log_sum_exp(pairs, TN_AXES(1), 0)), 0.5, 0.5, 0, 0, NAN, NAN,
                  1, 0, 1, 0, 0.5, 0.5);
}

/* The mean lies halfway between two neighbouring floats. */
LOOP_TEST(a_large_mean_does_not_blur_the_variance, 2) {
    tn_dtype dtype = (tn_dtype)(TN_F32 + _i);
    Real base = 1 / ulp_in(dtype, 1), bound = 4 * ulp_in(dtype, 1);
    tn_tensor *pair = TENSOR(dtype, TN_SHAPE(2, 1), base, base + 1);
    tn_tensor *x = tn_copy(tn_broadcast_to(pair, TN_SHAPE(9001, 2, 9)));
    for (int isa = 0; use_nth_isa(isa); isa++) {
        EXPECT_NEAR(tn_variance(x, TN_ALL_AXES, 0, 0), bound, 0.25);
        EXPECT_NEAR(tn_max(tn_variance(x, TN_AXES(0, 1), 0, 0), TN_ALL_AXES, 0), bound, 0.25);
    }
    tn_tape *tape = tn_tape_begin(&pair, 1);
    EXPECT_VALUES(gradient_of(tape, tn_variance(pair, TN_ALL_AXES, 1, 0)), -1, 1);
    EXPECT_VALUES(tn_variance(pair, TN_ALL_AXES, 3, 0), INFINITY);
    EXPECT_VALUES(tn_variance(VECTOR(dtype, 1, INFINITY), TN_ALL_AXES, 0, 0), NAN);
}

TEST(minus_zero_is_zero_and_nan_is_not) {
    for (tn_dtype dtype = TN_F16; dtype <= TN_C128; dtype++) {
        tn_tensor *x = VECTOR(dtype, -0.0, NAN, ulp_in(dtype, 0), 0);
        EXPECT_VALUES(tn_count_non_zero(x, TN_ALL_AXES, 0), 2);
        EXPECT_VALUES(tn_zeros_fraction(x), 0.5);
    }
    EXPECT_VALUES(tn_count_non_zero(ONES(TN_BOOL, 70000), TN_ALL_AXES, 0), 70000);
}

TEST(a_variance_that_fits_does_not_overflow) {
    tn_tensor *pair = VECTOR(TN_F32, 0x1p63, -0x1p63);
    EXPECT_VALUES(tn_variance(tn_tile(pair, TN_SHAPE(64)), TN_ALL_AXES, 0, 0), 0x1p126);
    tn_tensor *columns = tn_tile(tn_expand_dims(pair, 1), TN_SHAPE(64, 40));
    EXPECT_VALUES(tn_max(tn_variance(columns, TN_AXES(0), 0, 0), TN_ALL_AXES, 0), 0x1p126);
    EXPECT_VALUES(tn_variance(VECTOR(TN_F32, 3e38, -3e38), TN_ALL_AXES, 0, 0), INFINITY);
    EXPECT_VALUES(tn_variance(VECTOR(TN_F32, 1, INFINITY), TN_ALL_AXES, 0, 0), NAN);
}

/* Large enough to be read in bands, with rows and columns left over. */
LOOP_TEST(columns_of_a_large_block_take_every_row_once, 3) {
    const tn_dtype dtype = (tn_dtype[]){TN_I32, TN_F32, TN_F64}[_i];
    tn_tensor *rows = tn_expand_dims(tn_range(tn_int(0), tn_int(1003), tn_int(1)), 1);
    tn_tensor *columns = tn_range(tn_int(0), tn_int(131), tn_int(1));
    tn_tensor *x = tn_cast(tn_add(rows, columns), dtype);
    tn_tensor *sums = tn_add(tn_multiply(columns, tn_int(1003)), tn_int(1003 * 501));
    for (int isa = 0; use_nth_isa(isa); isa++) {
        EXPECT_SAME(tn_sum(x, TN_AXES(0), 0), tn_cast(sums, dtype));
        EXPECT_SAME(tn_max(x, TN_AXES(0), 0), tn_cast(tn_add(columns, tn_int(1002)), dtype));
    }
}

/* Long enough to be cut into parts, whose results merge. 3 has the order 2^6 modulo 2^8. */
TEST(the_parts_of_a_long_integer_reduction_merge) {
    const int64_t count = (1 << 20) + 3;
    tn_tensor *x = tn_range(tn_int(0), tn_int(count), tn_int(1));
    EXPECT_VALUES(tn_sum(x, TN_ALL_AXES, 0), 0x1p39 + 5 * 0x1p19 + 3);
    EXPECT_VALUES(tn_mean(x, TN_ALL_AXES, 0), 0x1p19 + 1);
    EXPECT_VALUES(tn_prod(tn_full(TN_U8, TN_SHAPE(count), 3), TN_ALL_AXES, 0), 27);
}
