#include "autodiff/rules/partial_products.h"
#include "autodiff/slabs.h"

static axis_set reduced_axes(const backward *b, const tn_shape *shape) {
    axis_set axes = 0;
    resolve_axes("gradients", &((const reduce_attributes *)b->attributes)->axes, shape->rank,
                 &axes);
    return axes;
}

/* A tensor of the result's shape, ready to broadcast against the operand. */
static tn_tensor *with_kept_dims(const backward *b, tn_tensor *reduced) {
    const tn_shape shape = operand_shape(b, 0);
    if (!reduced || reduced->shape.rank == 0 || reduced->shape.rank == shape.rank) return reduced;
    tn_shape kept;
    reduce_shape(&kept, &shape, reduced_axes(b, &shape), true);
    return tn_reshape(reduced, kept);
}

static tn_tensor *spread(const backward *b, tn_tensor *reduced) {
    return tn_broadcast_to(with_kept_dims(b, reduced), operand_shape(b, 0));
}

static tn_tensor *sum_gradient(const backward *b) { return spread(b, b->gradient); }

static tn_tensor *mean_gradient(const backward *b) {
    const tn_shape shape = operand_shape(b, 0);
    const int64_t length = dims_product(&shape, 0, shape.rank) / most(b->gradient->count, 1);
    tn_tensor *share = tn_divide(widened(b->gradient), tn_num((double)most(length, 1)));
    return spread(b, cast_if_needed(share, operand_dtype(b, 0)));
}

/* The product of the others along an axis is that of those before times that of those after. Over
 * several axes, it is that times the same for the products along the axis. */
static tn_tensor *times_the_others(tn_tensor *gradient, tn_tensor *x, axis_set axes,
                                   bool *has_room) {
    if (!axes) return gradient;
    const int axis = __builtin_ctz(axes);
    const axis_set rest = axes & (axes - 1);
    if (rest)
        gradient =
            times_the_others(gradient, tn_prod(x, TN_AXES(axis), TN_KEEP_DIMS), rest, has_room);
    tn_tensor *before = tn_cumprod(x, axis, TN_EXCLUSIVE);
    tn_tensor *after = tn_cumprod(x, axis, TN_EXCLUSIVE | TN_REVERSE);
    if (!gradient || check_room(before, after, has_room)) return NULL;
    return chain(chain(gradient, before), after);
}

static tn_tensor *prod_in(const backward *b, tn_dtype dtype) {
    bool has_room = true;
    tn_tensor *terms =
        times_the_others(cast_if_needed(b->gradient, dtype), cast_if_needed(b->x, dtype),
                         reduced_axes(b, &b->x->shape), &has_room);
    return !terms || has_room ? terms : cast_if_needed(prod_in(b, doubled(dtype)), dtype);
}

static tn_tensor *prod_of_lines(const backward *b) {
    return prod_in(b, computing_dtype(b->x->dtype));
}

static tn_tensor *prod_gradient(const backward *b) {
    backward lines = *b;
    lines.gradient = with_kept_dims(b, b->gradient);
    return lines.gradient ? by_lines(&lines, prod_of_lines, reduced_axes(b, &b->x->shape)) : NULL;
}

static tn_axes given_axes(const backward *b) {
    return ((const reduce_attributes *)b->attributes)->axes;
}

/* For a half, computes a statistic at once. The f32 terms behind it are then computed again for
 * their next use, where one evaluation of both would store them, at twice the operand's size. */
static tn_tensor *measured_first(const backward *b, tn_tensor *statistic) {
    return !dtype_in(b->x->dtype, DTYPES_HALF) || is_given(statistic) ? statistic : NULL;
}

/* Ties share evenly. */
static tn_tensor *extreme_gradient(const backward *b) {
    tn_tensor *ties = ties_with(b->x, with_kept_dims(b, b->result));
    tn_tensor *count = tn_sum(widened(ties), given_axes(b), TN_KEEP_DIMS);
    tn_tensor *share = tn_divide(widened(with_kept_dims(b, b->gradient)), count);
    return chain(ties, cast_if_needed(share, b->x->dtype));
}

/* The softmax. exp(x - result) would be one too, but only as accurate as the result is small. */
static tn_tensor *log_sum_exp_gradient(const backward *b) {
    tn_tensor *greatest = widened(tn_max(b->x, given_axes(b), TN_KEEP_DIMS));
    tn_tensor *weights = relative_exp(widened(b->x), greatest);
    tn_tensor *total = measured_first(b, tn_sum(weights, given_axes(b), TN_KEEP_DIMS));
    total = tn_where(tn_equal(total, tn_num(0)), tn_num(1), total);
    tn_tensor *share = chain_divide(widened(with_kept_dims(b, b->gradient)), total);
    return cast_if_needed(chain(share, weights), b->x->dtype);
}

static tn_tensor *centered(const backward *b, tn_tensor *x) {
    return tn_subtract(x, measured_first(b, tn_mean(x, given_axes(b), TN_KEEP_DIMS)));
}

/* Centering twice takes out the rounding of a large mean. */
static tn_tensor *squared_deviations_gradient(const backward *b) {
    const tn_dtype dtype = operand_dtype(b, 0);
    tn_tensor *twice = with_kept_dims(b, tn_multiply(b->gradient, tn_num(2)));
    twice = cast_if_needed(twice, computing_dtype(dtype));
    return cast_if_needed(chain(twice, centered(b, centered(b, widened(b->x)))), dtype);
}

static tn_tensor *relative_exp_gradient(const backward *b) { return chain(b->gradient, b->result); }

const rule sum_rule = {{{sum_gradient, 0}}};
const rule mean_rule = {{{mean_gradient, 0}}};
const rule max_rule = {{{extreme_gradient, READS_X | READS_RESULT}}};
const rule min_rule = {{{extreme_gradient, READS_X | READS_RESULT}}};
const rule prod_rule = {{{prod_gradient, READS_X}}};
const rule log_sum_exp_rule = {{{log_sum_exp_gradient, READS_X}}};
const rule squared_deviations_rule = {{{squared_deviations_gradient, READS_X}}};
const rule ties_with_rule = {{{zero_gradient, 0}, {zero_gradient, 0}}};
const rule relative_exp_rule = {{{relative_exp_gradient, READS_RESULT}, {zero_gradient, 0}}};
const rule all_rule = NO_GRADIENT;
const rule any_rule = NO_GRADIENT;
const rule count_non_zero_rule = NO_GRADIENT;
const rule argmax_rule = NO_GRADIENT;
const rule argmin_rule = NO_GRADIENT;
