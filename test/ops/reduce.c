/* Records for tenon/reduce.h. */
#include "test/harness/harness.h"

/* The elements that make one result, in row-major order. */
typedef struct {
    tn_dtype dtype;
    const Value *at;
    int64_t count;
} Group;

/* Adds the result, and returns the operand's elements sorted into one run for each of its own. */
static Value *gather_groups(Trial *t, tn_dtype result, unsigned reduced, int64_t *length) {
    const Array *x = &t->in[0];
    tn_shape kept = x->shape, within = x->shape, shape = TN_SCALAR;
    for (int k = 0; k < x->shape.rank; k++) {
        (reduced >> k & 1 ? &kept : &within)->dims[k] = 1;
        if (!(reduced >> k & 1) || t->flags & TN_KEEP_DIMS) shape.dims[shape.rank++] = kept.dims[k];
    }
    add_summed_result(t, result, shape);
    *length = count_of_shape(within);
    Value *groups = host_array(x->dtype, x->shape).at;
    for (int64_t i = 0; i < x->count; i++)
        groups[broadcast_position(kept, x->shape, i) * *length +
               broadcast_position(within, x->shape, i)] = x->at[i];
    return groups;
}

static void reduce_groups(Trial *t, tn_dtype result, Value (*fold)(Group group)) {
    int64_t length;
    Value *groups = gather_groups(t, result, axis_mask(t->in[0].shape, t->axes), &length);
    Array *y = &t->out[0];
    for (int64_t i = 0; i < y->count; i++) {
        Group group = {t->dtype, groups + i * length, length};
        y->at[i] = fold(group);
        for (int64_t k = 0; t->record->ulps > 0 && k < length; k++)
            y->magnitude[i] += cabsl(group.at[k]);
    }
}

static Value sum_of(Group group) {
    Value sum = 0;
    for (int64_t i = 0; i < group.count; i++) sum = add_in(group.dtype, sum, group.at[i]);
    return sum;
}

static Value mean_of(Group group) {
    if (among(group.dtype, FLOATS)) return sum_of(group) / (Real)group.count;
    Integer sum = 0;
    for (int64_t i = 0; i < group.count; i++) sum += (Integer)creall(group.at[i]);
    return group.count ? (Real)(sum / group.count) : 0;
}

/* The first NaN, or else the first element that is greatest when multiplied by `sign`. */
static int64_t first_extreme(Group group, int sign) {
    int64_t best = 0;
    for (int64_t i = 1; i < group.count && !isnan(creall(group.at[best])); i++)
        if (!(sign * creall(group.at[i]) <= sign * creall(group.at[best]))) best = i;
    return best;
}

static Value max_of(Group group) {
    if (group.count) return group.at[first_extreme(group, 1)];
    return among(group.dtype, DECIMALS) ? -INFINITY : lowest_in(group.dtype);
}

static Value min_of(Group group) {
    if (group.count) return group.at[first_extreme(group, -1)];
    return among(group.dtype, DECIMALS) ? INFINITY : highest_in(group.dtype);
}

static Value argmax_of(Group group) { return first_extreme(group, 1); }
static Value argmin_of(Group group) { return first_extreme(group, -1); }

static void sum_reference(Trial *t) { reduce_groups(t, t->dtype, sum_of); }
static void max_reference(Trial *t) { reduce_groups(t, t->dtype, max_of); }
static void min_reference(Trial *t) { reduce_groups(t, t->dtype, min_of); }
static void argmax_reference(Trial *t) { reduce_groups(t, t->to, argmax_of); }
static void argmin_reference(Trial *t) { reduce_groups(t, t->to, argmin_of); }

static void mean_reference(Trial *t) {
    reduce_groups(t, t->dtype, mean_of);
    Array *y = &t->out[0];
    for (int64_t i = 0; t->in[0].count && i < y->count; i++)
        y->magnitude[i] /= t->in[0].count / y->count;
}

static tn_tensor *call_sum(Trial *t, tn_tensor **x) { return tn_sum(x[0], t->axes, t->flags); }
static tn_tensor *call_mean(Trial *t, tn_tensor **x) { return tn_mean(x[0], t->axes, t->flags); }
static tn_tensor *call_max(Trial *t, tn_tensor **x) { return tn_max(x[0], t->axes, t->flags); }
static tn_tensor *call_min(Trial *t, tn_tensor **x) { return tn_min(x[0], t->axes, t->flags); }
static tn_tensor *call_argmax(Trial *t, tn_tensor **x) { return tn_argmax(x[0], t->axis, t->to); }
static tn_tensor *call_argmin(Trial *t, tn_tensor **x) { return tn_argmin(x[0], t->axis, t->to); }

static void draw_reduction(Trial *t) {
    t->axes = draw_axes(t, draw_operand(t, t->dtype, draw_shape(t, 0, 4))->shape);
    t->flags = one_in(t, 2) ? TN_KEEP_DIMS : 0;
}

static void draw_search(Trial *t) {
    tn_shape shape = draw_shape(t, 1, 4);
    t->axis = draw_axis(t, shape);
    t->axes = TN_AXES(t->axis);
    t->to = one_in(t, 2) ? TN_I32 : TN_I64;
    int64_t *length = &shape.dims[plain_axis(shape, t->axis)];
    if (*length == 0) *length = 1;
    draw_operand(t, t->dtype, shape);
}

static void reduction_refusals(Trial *t) {
    tn_tensor *x = ONES(t->dtype, 2, 3);
    t->axes = TN_AXES(2);
    REFUSES(call_op(t, &x), TN_ERROR_SHAPE, "axis 2");
    t->axes = TN_AXES(1, -1);
    REFUSES(call_op(t, &x), TN_ERROR_SHAPE, "");
    t->axes = TN_ALL_AXES;
    t->flags = TN_REVERSE;
    REFUSES(call_op(t, &x), TN_ERROR_ARGUMENT, "flag");
}

static void search_refusals(Trial *t) {
    tn_tensor *x = ONES(t->dtype, 3), *empty = ONES(t->dtype, 0, 3);
    tn_tensor *endless = tn_broadcast_to(ONES(t->dtype, 1), TN_SHAPE(INT64_C(1) << 32));
    t->to = TN_F32;
    REFUSES(call_op(t, &x), TN_ERROR_DTYPE, "f32");
    t->to = TN_I32;
    REFUSES(call_op(t, &empty), TN_ERROR_SHAPE, "empty");
    REFUSES(call_op(t, &endless), TN_ERROR_RANGE, "i32");
    t->axis = -2;
    REFUSES(call_op(t, &x), TN_ERROR_SHAPE, "axis -2");
}

#define REDUCTION(op)                                                                              \
    .name = #op, .draw = draw_reduction, .call = call_##op, .reference = op##_reference,           \
    .refusals = reduction_refusals, .any_zero_sign = true, .rounds = 16
#define SEARCH(op)                                                                                 \
    .name = #op, .draw = draw_search, .call = call_##op, .reference = op##_reference,              \
    .refusals = search_refusals, .gradient = NO_GRADIENT

static const Record records[] = {
    {REDUCTION(sum), .dtypes = NUMBERS, .ulps = 16, .gradient = DIFFERENTIABLE},
    {REDUCTION(mean), .dtypes = NUMBERS, .ulps = 16, .gradient = DIFFERENTIABLE},
    {REDUCTION(max), .dtypes = REALS | QUANTIZED, .gradient = DIFFERENTIABLE},
    {REDUCTION(min), .dtypes = REALS | QUANTIZED, .gradient = DIFFERENTIABLE},
    {SEARCH(argmax), .dtypes = REALS | QUANTIZED},
    {SEARCH(argmin), .dtypes = REALS | QUANTIZED},
};
RECORDS(records)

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

TEST(integer_means_are_exact) {
    for (tn_dtype dtype = TN_I8; dtype <= TN_U64; dtype++) {
        Real high = highest_in(dtype), low = lowest_in(dtype);
        EXPECT_VALUES(tn_mean(VECTOR(dtype, high, high, high - 1), TN_ALL_AXES, 0), high - 1);
        EXPECT_VALUES(tn_mean(VECTOR(dtype, low, low, low + 1), TN_ALL_AXES, 0), low + (low < 0));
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

TEST(reductions_over_nothing_give_their_identity) {
    tn_tensor *decimals = ONES(TN_F32, 0), *integers = ONES(TN_I16, 0);
    EXPECT_VALUES(tn_sum(decimals, TN_ALL_AXES, 0), 0);
    EXPECT_VALUES(tn_mean(decimals, TN_ALL_AXES, 0), NAN);
    EXPECT_VALUES(tn_mean(integers, TN_ALL_AXES, 0), 0);
    EXPECT_VALUES(tn_max(decimals, TN_ALL_AXES, 0), -INFINITY);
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
