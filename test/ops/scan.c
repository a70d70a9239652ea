/* Records for tenon/scan.h. */
#include "test/harness/harness.h"
#include "test/ops/factors.h"

/* A product rounds once for each factor, and the errors add up as a random walk. */
static void scan_reference(Trial *t, bool multiplies) {
    const Array *x = &t->in[0];
    Array *y = add_summed_result(t, t->dtype, x->shape);
    AxisSplit split = split_at(x->shape, t->axis);
    for (int64_t line = 0; line < split.outer * split.inner; line++) {
        Value so_far = multiplies;
        Real magnitude = 0;
        for (int64_t step = 0; step < split.length; step++) {
            int64_t place = t->flags & TN_REVERSE ? split.length - 1 - step : step;
            int64_t i =
                (line / split.inner * split.length + place) * split.inner + line % split.inner;
            Value next = (multiplies ? multiply_in : add_in)(t->dtype, so_far, x->at[i]);
            Real next_magnitude =
                multiplies ? cabsl(next) * sqrtl(step + 1) : magnitude + cabsl(x->at[i]);
            y->at[i] = t->flags & TN_EXCLUSIVE ? so_far : next;
            y->magnitude[i] = t->flags & TN_EXCLUSIVE ? magnitude : next_magnitude;
            so_far = next;
            magnitude = next_magnitude;
        }
    }
}

static void cumsum_reference(Trial *t) { scan_reference(t, false); }
static void cumprod_reference(Trial *t) { scan_reference(t, true); }

static tn_tensor *call_cumsum(Trial *t, tn_tensor **x) {
    return tn_cumsum(x[0], t->axis, t->flags);
}
static tn_tensor *call_cumprod(Trial *t, tn_tensor **x) {
    return tn_cumprod(x[0], t->axis, t->flags);
}

static void draw_cumsum(Trial *t) {
    t->axis = draw_axis(t, draw_operand(t, t->dtype, draw_shape(t, 1, 4))->shape);
    t->flags = (one_in(t, 2) ? TN_EXCLUSIVE : 0) | (one_in(t, 2) ? TN_REVERSE : 0);
}

static void draw_cumprod(Trial *t) {
    draw_cumsum(t);
    tame_factors(t, &t->in[0]);
}

static void scan_refusals(Trial *t) {
    tn_tensor *x = ONES(t->dtype, 2, 3), *scalar = SCALAR(t->dtype, 1);
    REFUSES(call_op(t, &scalar), TN_ERROR_SHAPE, "axis 0");
    t->axis = -3;
    REFUSES(call_op(t, &x), TN_ERROR_SHAPE, "axis -3");
    t->axis = 0;
    t->flags = TN_KEEP_DIMS;
    REFUSES(call_op(t, &x), TN_ERROR_ARGUMENT, "flag");
}

#define SCAN(op)                                                                                   \
    .name = #op, .dtypes = NUMBERS, .draw = draw_##op, .call = call_##op,                          \
    .reference = op##_reference, .refusals = scan_refusals, .any_zero_sign = true, .rounds = 24,   \
    .gradient = DIFFERENTIABLE

static const Record records[] = {
    {SCAN(cumsum), .ulps = 16},
    {SCAN(cumprod), .ulps = 4},
};
RECORDS(records)

static void expect_multiples(tn_tensor *sums, int axis, unsigned flags, Real term) {
    Array y = array_of(sums);
    AxisSplit split = split_at(y.shape, axis);
    Real bound = 16 * ulp_in(y.dtype, 1);
    for (int64_t i = 0; i < y.count; i++) {
        int64_t place = i / split.inner % split.length;
        Real exact = term * ((flags & TN_REVERSE ? split.length - 1 - place : place) +
                             !(flags & TN_EXCLUSIVE));
        if (!(fabsl(creall(y.at[i]) - exact) <= bound * exact))
            ck_abort_msg("sum %d is %Lg, not %Lg", (int)place, creall(y.at[i]), exact);
    }
}

/* Equal terms are the worst case for a running sum, since every rounding errs the same way. */
LOOP_TEST(long_sums_do_not_drift, 8) {
    tn_dtype dtype = (tn_dtype)(TN_F32 + _i / 4);
    unsigned flags = (_i & 1 ? TN_EXCLUSIVE : 0) | (_i & 2 ? TN_REVERSE : 0);
    Real term = creall(round_in(dtype, 0.1));
    const tn_shape shapes[] = {TN_SHAPE(1, 200003), TN_SHAPE(1, 50001, 3), TN_SHAPE(1, 4001, 41)};
    tn_set_threads(1 + _i % 3);
    for (int isa = 0; use_nth_isa(isa); isa++)
        for (int i = 0; i < COUNT_OF(shapes); i++)
            expect_multiples(tn_cumsum(tn_full(dtype, shapes[i], 0.1), 1, flags), 1, flags, term);
}

/* Short rows run on into their neighbours, products go a few rows at a time, and small matrices
 * share a call. Small powers of two give the same results in any order. */
LOOP_TEST(rows_and_stacks_scan_as_the_columns_of_one_matrix_do, 8) {
    const tn_dtype dtype = _i & 1 ? TN_F64 : TN_F32;
    const unsigned flags = _i & 2 ? TN_REVERSE : 0;
    tn_tensor *(*const op)(tn_tensor *, int, unsigned) = _i & 4 ? tn_cumprod : tn_cumsum;
    tn_rng rng = tn_rng_from_seed(1);
    for (int64_t length = 5; length < 300; length += length / 2) {
        for (int64_t width = 1; width <= 5; width += 4) {
            tn_tensor *drawn = tn_random_uniform(&rng, dtype, TN_SHAPE(11, length, width), 0, 1);
            tn_tensor *x = tn_where(tn_less(drawn, tn_num(0.5)), SCALAR(dtype, -0.5), tn_num(2));
            tn_tensor *turned = tn_copy(tn_permute(x, TN_AXES(1, 0, 2)));
            for (int isa = 0; use_nth_isa(isa); isa++)
                EXPECT_SAME(op(x, 1, flags),
                            tn_copy(tn_permute(op(turned, 0, flags), TN_AXES(1, 0, 2))));
        }
    }
}

TEST(an_infinity_stays_and_spoils_nothing_before_it) {
    tn_tensor *x = VECTOR(TN_F32, 1, 2, INFINITY, 3, -INFINITY);
    EXPECT_VALUES(tn_cumsum(x, 0, TN_EXCLUSIVE), 0, 1, 3, INFINITY, INFINITY);
    EXPECT_VALUES(tn_cumsum(x, 0, 0), 1, 3, INFINITY, INFINITY, NAN);
    tn_tensor *sums = tn_cumsum(tn_full(TN_F64, TN_SHAPE(1000), INFINITY), 0, 0);
    EXPECT_VALUES(tn_min(sums, TN_ALL_AXES, 0), INFINITY);
}

TEST(only_the_running_product_must_fit) {
    tn_tensor *x = VECTOR(TN_F32, 0x1p-100, 1, 0x1p100, 0x1p100, 0x1p-100);
    tn_tensor *twos = tn_full(TN_F32, TN_SHAPE(300000), 2);
    EXPECT_OK(tn_assign(tn_slice(twos, 0, 0, 1, 1), tn_num(0)));
    for (int isa = 0; use_nth_isa(isa); isa++) {
        EXPECT_VALUES(tn_cumprod(x, 0, 0), 0x1p-100, 0x1p-100, 1, 0x1p100, 1);
        EXPECT_VALUES(tn_count_non_zero(tn_cumprod(twos, 0, 0), TN_ALL_AXES, 0), 0);
    }
}

/* The target is a + a b + a b c. */
TEST(derivatives_of_a_running_product_are_exact_at_zeros) {
    tn_tensor *x = VECTOR(TN_F32, 3, 0, 0), *slope, *curvature, *third;
    tn_tape *outer = tn_tape_begin(&x, 1), *middle = tn_tape_begin(&x, 1);
    tn_tape *inner = tn_tape_begin(&x, 1);
    EXPECT_OK(tn_gradients(inner, tn_cumprod(x, 0, 0), &slope, 1));
    EXPECT_OK(tn_gradients(middle, slope, &curvature, 1));
    EXPECT_OK(tn_gradients(outer, curvature, &third, 1));
    EXPECT_VALUES(slope, 1, 3, 0);
    EXPECT_VALUES(curvature, 1, 4, 3);
    EXPECT_VALUES(third, 2, 2, 2);
}

/* The two in the middle would overflow if they met first. */
TEST(extreme_factors_are_multiplied_in_order) {
    tn_tensor *x = VECTOR(TN_F32, 1, 0x1p-100, 0x1p100, 0x1p100, 0x1p-100);
    for (int isa = 0; use_nth_isa(isa); isa++)
        EXPECT_VALUES(tn_cumprod(x, 0, 0), 1, 0x1p-100, 1, 0x1p100, 1);
}
