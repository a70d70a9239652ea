/* Records for tenon/statistics.h. */
#include "test/ops/elementary.h"

static tn_shape reduced(const Trial *t, unsigned axes, bool keep_dims) {
    tn_shape shape = TN_SCALAR;
    for (int k = 0; k < t->in[0].shape.rank; k++)
        if (keep_dims || !(axes >> k & 1))
            shape.dims[shape.rank++] = axes >> k & 1 ? 1 : t->in[0].shape.dims[k];
    return shape;
}

static void draw_standard_deviation(Trial *t) {
    t->axes = draw_axes(t, draw_operand(t, t->dtype, draw_filled_shape(t, 0, 3))->shape);
    t->flags = one_in(t, 2) ? TN_KEEP_DIMS : 0;
    t->reals[0] = one_in(t, 2) ? 0.5 : 0;
}
static tn_tensor *call_standard_deviation(Trial *t, tn_tensor **x) {
    return tn_standard_deviation(x[0], t->axes, t->reals[0], t->flags);
}
static void standard_deviation_reference(Trial *t) {
    const Array *x = &t->in[0];
    const unsigned axes = axis_mask(x->shape, t->axes);
    Array sums = host_array(TN_F64, reduced(t, axes, true));
    Array *y = add_result(t, t->dtype, reduced(t, axes, t->flags));
    const Real n = (Real)x->count / y->count;
    for (int64_t i = 0; i < x->count; i++)
        sums.at[broadcast_position(sums.shape, x->shape, i)] += x->at[i];
    for (int64_t i = 0; i < x->count; i++) {
        const int64_t to = broadcast_position(sums.shape, x->shape, i);
        y->at[to] += powl(creall(x->at[i]) - creall(sums.at[to]) / n, 2);
    }
    for (int64_t i = 0; i < y->count; i++) y->at[i] = sqrtl(creall(y->at[i]) / (n - t->reals[0]));
}

/* Where step `i` of a line lies. */
static int64_t position_in(AxisSplit split, int64_t line, int64_t i) {
    return (line / split.inner * split.length + i) * split.inner + line % split.inner;
}

static int compare_reals(const void *a, const void *b) {
    return (*(const Real *)a > *(const Real *)b) - (*(const Real *)a < *(const Real *)b);
}

static void draw_median(Trial *t) {
    t->axis = draw_axis(t, draw_operand(t, t->dtype, draw_filled_shape(t, 1, 3))->shape);
    t->flags = one_in(t, 2) ? TN_KEEP_DIMS : 0;
    t->reals[0] = 0.5;
}
static void draw_quantile(Trial *t) {
    draw_median(t);
    t->reals[0] = (double)draw_integer(t, 0, 16) / 16;
}
static tn_tensor *call_median(Trial *t, tn_tensor **x) {
    return tn_median(x[0], t->axis, t->flags);
}
static tn_tensor *call_quantile(Trial *t, tn_tensor **x) {
    return tn_quantile(x[0], t->axis, t->reals[0], t->flags);
}
static void quantile_reference(Trial *t) {
    const Array *x = &t->in[0];
    const AxisSplit split = split_at(x->shape, t->axis);
    Array *y =
        add_summed_result(t, t->dtype, reduced(t, 1U << plain_axis(x->shape, t->axis), t->flags));
    Real *sorted = host_alloc((size_t)split.length * sizeof *sorted);
    const Real place = t->reals[0] * (Real)(split.length - 1);
    for (int64_t line = 0; line < y->count; line++) {
        for (int64_t i = 0; i < split.length; i++)
            sorted[i] = creall(x->at[position_in(split, line, i)]);
        qsort(sorted, (size_t)split.length, sizeof *sorted, compare_reals);
        const Real low = sorted[(int64_t)floorl(place)], high = sorted[(int64_t)ceill(place)];
        y->at[line] = low + (high - low) * (place - floorl(place));
        y->magnitude[line] = fmaxl(fabsl(low), fabsl(high));
    }
}

static void draw_scan(Trial *t) {
    t->axis = draw_axis(t, draw_operand(t, t->dtype, draw_shape(t, 1, 3))->shape);
    t->flags = (unsigned)draw_integer(t, 0, 3) * TN_EXCLUSIVE;
}
static tn_tensor *call_cummax(Trial *t, tn_tensor **x) {
    return tn_cummax(x[0], t->axis, t->flags);
}
static tn_tensor *call_cummin(Trial *t, tn_tensor **x) {
    return tn_cummin(x[0], t->axis, t->flags);
}

static void running(Trial *t, Real (*extreme)(Real, Real), Real identity) {
    const AxisSplit split = split_at(t->in[0].shape, t->axis);
    Array *y = add_result(t, t->dtype, t->in[0].shape);
    for (int64_t line = 0; line < split.outer * split.inner; line++) {
        Real record = identity;
        for (int64_t i = 0; i < split.length; i++) {
            const int64_t at =
                position_in(split, line, t->flags & TN_REVERSE ? split.length - 1 - i : i);
            const Real before = record;
            record = extreme(record, creall(t->in[0].at[at]));
            y->at[at] = t->flags & TN_EXCLUSIVE ? before : record;
        }
    }
}
static void cummax_reference(Trial *t) {
    running(t, fmaxl, among(t->dtype, FLOATS) ? -INFINITY : lowest_in(t->dtype));
}
static void cummin_reference(Trial *t) {
    running(t, fminl, among(t->dtype, FLOATS) ? INFINITY : highest_in(t->dtype));
}

/* Finite differences cannot be taken of the infinity that an exclusive scan starts with. */
static void draw_extreme(Trial *t) {
    draw_scan(t);
    if (t->size == TINY) t->flags &= TN_REVERSE;
}

static void draw_diff(Trial *t) {
    draw_scan(t);
    t->ints[0] = draw_integer(t, 0, 3);
}
static tn_tensor *call_diff(Trial *t, tn_tensor **x) { return tn_diff(x[0], t->axis, t->ints[0]); }
static void diff_reference(Trial *t) {
    Array x = t->in[0];
    const int axis = plain_axis(x.shape, t->axis);
    for (int64_t order = 0; order < t->ints[0] && x.shape.dims[axis]; order++) {
        const AxisSplit from = split_at(x.shape, axis);
        x.shape.dims[axis]--;
        const Array next = host_array(x.dtype, x.shape);
        for (int64_t i = 0; i < next.count; i++) {
            const Value *a = x.at + i + i / ((from.length - 1) * from.inner) * from.inner;
            next.at[i] =
                x.dtype == TN_BOOL ? a[from.inner] != *a : round_in(x.dtype, a[from.inner] - *a);
        }
        x = next;
    }
    Array *y = add_result(t, t->dtype, x.shape);
    for (int64_t i = 0; i < y->count; i++) y->at[i] = x.at[i];
}

#define OP(op) .name = #op, .call = call_##op, .any_zero_sign = true, .gradient = DIFFERENTIABLE

static const Record records[] = {
    {OP(standard_deviation), .dtypes = FLOATS, .draw = draw_standard_deviation,
     .reference = standard_deviation_reference, .ulps = 16},
    {OP(quantile), .dtypes = FLOATS, .draw = draw_quantile, .reference = quantile_reference,
     .ulps = 2},
    {OP(median), .dtypes = FLOATS, .draw = draw_median, .reference = quantile_reference, .ulps = 2},
    {OP(cummax), .dtypes = REALS, .draw = draw_extreme, .reference = cummax_reference},
    {OP(cummin), .dtypes = REALS, .draw = draw_extreme, .reference = cummin_reference},
    {OP(diff), .dtypes = BOOLS | NUMBERS, .draw = draw_diff, .reference = diff_reference},
};
RECORDS(records)

static tn_tensor *deviation(tn_tensor *x) { return tn_standard_deviation(x, TN_ALL_AXES, 0, 0); }
static tn_tensor *records_so_far(tn_tensor *x) { return tn_cummax(x, 0, 0); }
static tn_tensor *least_after(tn_tensor *x) { return tn_cummin(x, 0, TN_EXCLUSIVE | TN_REVERSE); }

TEST(deviations_at_the_edges) {
    EXPECT_VALUES(slope_of(deviation, VECTOR(TN_F32, 2, 2)), 0, 0);
    EXPECT_VALUES(deviation(VECTOR(TN_F16, -1000, 1000)), 1000);
}

TEST(quantiles_at_the_edges) {
    const Real huge = highest_in(TN_F64);
    EXPECT_VALUES(tn_median(VECTOR(TN_F64, -huge, huge), 0, 0), 0);
    EXPECT_VALUES(tn_median(VECTOR(TN_F32, INFINITY, 1, 2), 0, 0), 2);
    EXPECT_VALUES(tn_quantile(VECTOR(TN_F32, INFINITY, INFINITY), 0, 0.3, 0), INFINITY);
    EXPECT_VALUES(tn_quantile(VECTOR(TN_F64, 0.1, 0.1), 0, 0.3, 0), 0.1);
    EXPECT_VALUES(tn_quantile(VECTOR(TN_F32, 1, NAN, 2), 0, 0, 0), NAN);
    REFUSES(tn_median(ONES(TN_F32, 0), 0, 0), TN_ERROR_SHAPE, "empty");
    REFUSES(tn_quantile(ONES(TN_F32, 2), 0, 50, 0), TN_ERROR_RANGE, "50");
    REFUSES(tn_median(ONES(TN_F32, 2), 0, TN_REVERSE), TN_ERROR_ARGUMENT, "flag");
    REFUSES(tn_diff(ONES(TN_F32, 2), 0, -1), TN_ERROR_ARGUMENT, "-1");
}

TEST(a_record_holds_until_it_is_matched) {
    EXPECT_VALUES(records_so_far(VECTOR(TN_F32, 1, 0, NAN, 5)), 1, 1, NAN, NAN);
    EXPECT_VALUES(slope_of(records_so_far, VECTOR(TN_F32, 2, 1, 2, 0, NAN, 7)), 2, 0, 2, 0, 2, 0);
    EXPECT_VALUES(slope_of(least_after, VECTOR(TN_F32, 0, 1, 3, 2)), 0, 1, 0, 2);
}
