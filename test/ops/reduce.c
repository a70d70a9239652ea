/* Records for tenon/reduce.h. */
#include "test/harness/harness.h"
#include "test/ops/factors.h"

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

static void reduce_groups(Trial *t, tn_dtype result, Value (*fold)(Group group),
                          Real (*magnitude)(Group group)) {
    int64_t length;
    Value *groups = gather_groups(t, result, axis_mask(t->in[0].shape, t->axes), &length);
    Array *y = &t->out[0];
    for (int64_t i = 0; i < y->count; i++) {
        Group group = {t->dtype, groups + i * length, length};
        y->at[i] = fold(group);
        if (magnitude) y->magnitude[i] = magnitude(group);
    }
}

static Value sum_of(Group group) {
    Value sum = 0;
    for (int64_t i = 0; i < group.count; i++) sum = add_in(group.dtype, sum, group.at[i]);
    return sum;
}

static Real sum_of_magnitudes(Group group) {
    Real sum = 0;
    for (int64_t i = 0; i < group.count; i++) sum += cabsl(group.at[i]);
    return sum;
}

static Value prod_of(Group group) {
    Value product = 1;
    for (int64_t i = 0; i < group.count; i++)
        product = multiply_in(group.dtype, product, group.at[i]);
    return product;
}

/* Every factor rounds once, and the errors add up as a random walk. */
static Real prod_magnitude(Group group) { return cabsl(prod_of(group)) * sqrtl(group.count); }

static Value count_of(Group group) {
    int64_t count = 0;
    for (int64_t i = 0; i < group.count; i++) count += group.at[i] != 0;
    return count;
}

static Value all_of(Group group) { return count_of(group) == group.count; }
static Value any_of(Group group) { return count_of(group) != 0; }
static Value zeros_fraction_of(Group group) {
    return (group.count - creall(count_of(group))) / group.count;
}

static Value log_sum_exp_of(Group group) {
    Real sum = 0;
    for (int64_t i = 0; i < group.count; i++) sum += expl(creall(group.at[i]));
    return logl(sum);
}

static Value squared_deviations_of(Group group) {
    Real mean = creall(sum_of(group)) / group.count, sum = 0;
    for (int64_t i = 0; i < group.count; i++)
        sum += (creall(group.at[i]) - mean) * (creall(group.at[i]) - mean);
    return sum;
}

static Value mean_of(Group group) {
    if (among(group.dtype, INEXACTS)) return sum_of(group) / (Real)group.count;
    Integer sum = 0;
    for (int64_t i = 0; i < group.count; i++) sum += (Integer)creall(group.at[i]);
    Integer truncated = group.count ? sum / group.count : 0;
    return (Real)truncated;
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
    return among(group.dtype, FLOATS) ? -INFINITY : lowest_in(group.dtype);
}

static Value min_of(Group group) {
    if (group.count) return group.at[first_extreme(group, -1)];
    return among(group.dtype, FLOATS) ? INFINITY : highest_in(group.dtype);
}

static Value argmax_of(Group group) { return first_extreme(group, 1); }
static Value argmin_of(Group group) { return first_extreme(group, -1); }

static void sum_reference(Trial *t) { reduce_groups(t, t->dtype, sum_of, sum_of_magnitudes); }
static void max_reference(Trial *t) { reduce_groups(t, t->dtype, max_of, NULL); }
static void min_reference(Trial *t) { reduce_groups(t, t->dtype, min_of, NULL); }
static void argmax_reference(Trial *t) { reduce_groups(t, t->to, argmax_of, NULL); }
static void argmin_reference(Trial *t) { reduce_groups(t, t->to, argmin_of, NULL); }
static void prod_reference(Trial *t) { reduce_groups(t, t->dtype, prod_of, prod_magnitude); }
static void all_reference(Trial *t) { reduce_groups(t, TN_BOOL, all_of, NULL); }
static void any_reference(Trial *t) { reduce_groups(t, TN_BOOL, any_of, NULL); }
static void count_non_zero_reference(Trial *t) { reduce_groups(t, TN_I64, count_of, NULL); }
static void zeros_fraction_reference(Trial *t) {
    reduce_groups(t, TN_F32, zeros_fraction_of, NULL);
}
static void log_sum_exp_reference(Trial *t) { reduce_groups(t, t->dtype, log_sum_exp_of, NULL); }

static void variance_reference(Trial *t) {
    reduce_groups(t, t->dtype, squared_deviations_of, NULL);
    Array *y = &t->out[0];
    for (int64_t i = 0; i < y->count; i++)
        y->at[i] = creall(y->at[i]) / fmaxl((Real)t->in[0].count / (Real)y->count - t->reals[0], 0);
}

static void mean_reference(Trial *t) {
    reduce_groups(t, t->dtype, mean_of, sum_of_magnitudes);
    Array *y = &t->out[0];
    for (int64_t i = 0; t->in[0].count && i < y->count; i++)
        y->magnitude[i] /= (Real)t->in[0].count / (Real)y->count;
}

static tn_tensor *call_sum(Trial *t, tn_tensor **x) { return tn_sum(x[0], t->axes, t->flags); }
static tn_tensor *call_mean(Trial *t, tn_tensor **x) { return tn_mean(x[0], t->axes, t->flags); }
static tn_tensor *call_max(Trial *t, tn_tensor **x) { return tn_max(x[0], t->axes, t->flags); }
static tn_tensor *call_min(Trial *t, tn_tensor **x) { return tn_min(x[0], t->axes, t->flags); }
static tn_tensor *call_prod(Trial *t, tn_tensor **x) { return tn_prod(x[0], t->axes, t->flags); }
static tn_tensor *call_all(Trial *t, tn_tensor **x) { return tn_all(x[0], t->axes, t->flags); }
static tn_tensor *call_any(Trial *t, tn_tensor **x) { return tn_any(x[0], t->axes, t->flags); }
static tn_tensor *call_log_sum_exp(Trial *t, tn_tensor **x) {
    return tn_log_sum_exp(x[0], t->axes, t->flags);
}
static tn_tensor *call_count_non_zero(Trial *t, tn_tensor **x) {
    return tn_count_non_zero(x[0], t->axes, t->flags);
}
static tn_tensor *call_variance(Trial *t, tn_tensor **x) {
    return tn_variance(x[0], t->axes, t->reals[0], t->flags);
}
static tn_tensor *call_zeros_fraction(Trial *t, tn_tensor **x) {
    tn_tensor *fraction = tn_zeros_fraction(x[0]);
    return t->to == TN_F64 ? tn_cast(fraction, TN_F64)
                           : fraction; /* the gradient test widens `to` */
}
static tn_tensor *call_argmax(Trial *t, tn_tensor **x) { return tn_argmax(x[0], t->axis, t->to); }
static tn_tensor *call_argmin(Trial *t, tn_tensor **x) { return tn_argmin(x[0], t->axis, t->to); }

static void draw_reduction(Trial *t) {
    t->axes = draw_axes(t, draw_operand(t, t->dtype, draw_shape(t, 0, 4))->shape);
    t->flags = one_in(t, 2) ? TN_KEEP_DIMS : 0;
}

static void draw_product(Trial *t) {
    draw_reduction(t);
    tame_factors(t, &t->in[0]);
}

/* Mostly one value, so that a long run can have either answer. */
static void draw_bools(Trial *t) {
    draw_reduction(t);
    bool usual = one_in(t, 2);
    int rarity = (int)draw_integer(t, 1, t->in[0].count + 1);
    for (int64_t i = 0; i < t->in[0].count; i++) t->in[0].at[i] = usual != one_in(t, rarity);
}

static void draw_variance(Trial *t) {
    draw_reduction(t);
    t->reals[0] = (double)draw_integer(t, 0, t->size == TINY ? 1 : 3) / 2;
}

static void draw_whole_tensor(Trial *t) {
    draw_operand(t, t->dtype, draw_shape(t, 0, 4));
    t->axes = TN_ALL_AXES;
    t->to = TN_F32;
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

static void variance_refusals(Trial *t) {
    tn_tensor *x = ONES(t->dtype, 3);
    REFUSES(tn_variance(x, TN_ALL_AXES, -1, 0), TN_ERROR_ARGUMENT, "correction is -1");
    REFUSES(tn_variance(x, TN_ALL_AXES, NAN, 0), TN_ERROR_ARGUMENT, "correction");
    reduction_refusals(t);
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

#define DRAWN(op, drawing, refusing)                                                               \
    .name = #op, .draw = (drawing), .call = call_##op, .reference = op##_reference,                \
    .refusals = (refusing), .any_zero_sign = true, .rounds = 16
#define REDUCTION(op) DRAWN(op, draw_reduction, reduction_refusals)
#define SEARCH(op)                                                                                 \
    .name = #op, .draw = draw_search, .call = call_##op, .reference = op##_reference,              \
    .refusals = search_refusals, .gradient = NO_GRADIENT

static const Record records[] = {
    {REDUCTION(sum), .dtypes = NUMBERS, .ulps = 16, .gradient = DIFFERENTIABLE},
    {REDUCTION(mean), .dtypes = NUMBERS, .ulps = 16, .gradient = DIFFERENTIABLE},
    {REDUCTION(max), .dtypes = REALS | QUANTIZED, .gradient = DIFFERENTIABLE},
    {REDUCTION(min), .dtypes = REALS | QUANTIZED, .gradient = DIFFERENTIABLE},
    {DRAWN(prod, draw_product, reduction_refusals), .dtypes = NUMBERS, .ulps = 4,
     .gradient = DIFFERENTIABLE},
    {DRAWN(variance, draw_variance, variance_refusals), .dtypes = FLOATS, .ulps = 16,
     .gradient = DIFFERENTIABLE},
    {REDUCTION(log_sum_exp), .dtypes = FLOATS, .ulps = 4, .least_magnitude = 1,
     .gradient = DIFFERENTIABLE},
    {DRAWN(all, draw_bools, reduction_refusals), .dtypes = BOOLS, .gradient = NO_GRADIENT},
    {DRAWN(any, draw_bools, reduction_refusals), .dtypes = BOOLS, .gradient = NO_GRADIENT},
    {REDUCTION(count_non_zero), .dtypes = NUMBERS | BOOLS, .gradient = NO_GRADIENT},
    {DRAWN(zeros_fraction, draw_whole_tensor, NULL), .dtypes = NUMBERS, .gradient = ZERO_GRADIENT},
    {SEARCH(argmax), .dtypes = REALS | QUANTIZED},
    {SEARCH(argmin), .dtypes = REALS | QUANTIZED},
};
RECORDS(records)

/* The rows neither join nor fill the staging buffer evenly, and the work is split within one. */
TEST(short_rows_of_a_slice_all_count_once) {
    tn_tensor *all = tn_range(tn_int(0), tn_int(5L * 9001 * 13), tn_int(1));
    tn_tensor *x =
        tn_slice(tn_slice(tn_reshape(all, TN_SHAPE(5, 9001, 13)), 1, 1, 9001, 1), 2, 1, 12, 1);
    EXPECT_SAME(tn_sum(x, TN_ALL_AXES, 0), tn_sum(tn_copy(x), TN_ALL_AXES, 0));
}
