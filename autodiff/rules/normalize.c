#include <math.h>

#include "autodiff/rule.h"

/* The statistics of a training batch or a group are functions of x. The backward primitive allows
 * for that, and its own rule measures them again, so they need no gradient of their own. */
static tn_status all_gradients(const backward *b, tn_tensor *gradients[MAX_RESULTS]) {
    return normalize_backward(b->x, b->y, b->gradient, b->w, b->attributes, gradients);
}
static tn_tensor *own_gradient(const backward *b) { return gradient_among(b, all_gradients); }

enum { READS = READS_X | READS_Y, BATCH_READS = READS | READS_W };

const rule layer_norm_rule = {
    {{own_gradient, READS}, {own_gradient, READS}, {own_gradient, READS}}};
const rule rms_norm_rule = {{{own_gradient, READS}, {own_gradient, READS}}};
const rule channel_norm_rule = {{{own_gradient, BATCH_READS},
                                 {own_gradient, BATCH_READS},
                                 {own_gradient, BATCH_READS},
                                 {zero_gradient, 0}}};

static tn_status group_gradients(const backward *b, tn_tensor *gradients[MAX_RESULTS]) {
    return DISPATCH_SEVERAL(OP_channel_norm_backward, b->attributes, gradients, b->x, b->y,
                            b->gradient, tn_stop_gradient(result_value(b, 1)));
}
static tn_tensor *group_gradient(const backward *b) { return gradient_among(b, group_gradients); }

const rule group_norm_rule = {{{group_gradient, READS | READS_RESULT},
                               {group_gradient, READS | READS_RESULT},
                               {group_gradient, READS | READS_RESULT}}};

const rule channel_moments_rule = {{{zero_gradient, 0}}};

/* The rules of (x - mean) inverse gain + bias, with given statistics. */

static tn_tensor *statistic(const backward *b, int64_t row) {
    return tn_squeeze(tn_slice(b->w, 0, row, row + 1, 1), TN_AXES(0));
}

static tn_tensor *slope(const backward *b) { return tn_multiply(widened(b->y), statistic(b, 1)); }

/* The axes of x that the gain does not span. */
static axis_set leading_axes(const backward *b) {
    return ((axis_set)1 << (operand_rank(b, 0) - operand_rank(b, 1))) - 1;
}

static tn_tensor *channel_sums(const backward *b, tn_tensor *terms) {
    const tn_shape channels = operand_shape(b, 1);
    return sum_to_shape(terms, &channels);
}

/* The gradient of the slope. */
static tn_tensor *moment(const backward *b) {
    return channel_sums(b,
                        chain(widened(b->gradient), tn_subtract(widened(b->x), statistic(b, 0))));
}

static tn_tensor *inference_x(const backward *b) {
    return cast_if_needed(chain(widened(b->gradient), slope(b)), b->gradient->dtype);
}
static tn_tensor *inference_gain(const backward *b) {
    return cast_if_needed(chain(moment(b), statistic(b, 1)), operand_dtype(b, 1));
}
static tn_tensor *inference_statistics(const backward *b) {
    tn_tensor *rows[] = {tn_negate(chain(channel_sums(b, widened(b->gradient)), slope(b))),
                         chain(moment(b), widened(b->y))};
    return tn_stack(rows, 2, 0);
}

const rule batch_norm_inference_rule = {{{inference_x, READS_Y | READS_W},
                                         {inference_gain, READS_X | READS_W},
                                         {pass_through, 0},
                                         {inference_statistics, BATCH_READS}}};

/* The rules of the backward primitives. With n the normalized x, r its inverse deviation, and
 * J(v) = r (v - mean(v) - n mean(n v)) the symmetric Jacobian of n, they differentiate
 * <g, gain J(u) + v n + w>, where u, v and w come back for the three gradients. */
typedef struct {
    tn_shape shape, gain_shape; /* of x and the gain, with groups on an axis of their own */
    tn_axes axes;
    bool centred;
    tn_tensor *n, *r;
    tn_tensor *gain, *g, *u, *v, *w; /* all in the computing dtype */
} expansion;

static tn_tensor *mean_of(const expansion *e, tn_tensor *x) {
    return tn_mean(x, e->axes, TN_KEEP_DIMS);
}

static tn_tensor *centre(const expansion *e, tn_tensor *x) {
    return e->centred ? tn_subtract(x, mean_of(e, x)) : x;
}

static tn_tensor *tilt(const expansion *e, tn_tensor *x) {
    return mean_of(e, tn_multiply(e->n, x));
}

static tn_tensor *jacobian(const expansion *e, tn_tensor *x) {
    return tn_multiply(e->r, tn_subtract(centre(e, x), tn_multiply(e->n, tilt(e, x))));
}

static tn_tensor *wide_as(tn_tensor *x, tn_shape shape) { return tn_reshape(widened(x), shape); }

/* What comes back for one of the three gradients. */
static tn_tensor *arriving(const backward *b, size_t index, tn_shape shape) {
    tn_tensor *gradient = result_gradient(b, index);
    return gradient ? wide_as(gradient, shape) : tn_zeros(computing_dtype(b->x->dtype), shape);
}

/* Sets n and r. Dividing by the largest magnitude keeps the squares in range, and centring twice
 * takes out the rounding of a large mean. Neither constant changes a derivative. */
static void normalize(expansion *e, tn_tensor *x, double epsilon) {
    tn_tensor *halves = centre(e, centre(e, tn_multiply(x, tn_num(0.5))));
    tn_tensor *largest = tn_max(tn_abs(tn_stop_gradient(halves)), e->axes, TN_KEEP_DIMS);
    tn_tensor *size = tn_maximum(largest, tn_num(sqrt(epsilon) / 2));
    tn_tensor *scaled = tn_divide(halves, size);
    tn_tensor *rest = tn_square(tn_divide(tn_num(sqrt(epsilon) / 2), size));
    tn_tensor *inverse = tn_rsqrt(tn_add(mean_of(e, tn_square(scaled)), rest));
    e->n = tn_multiply(scaled, inverse);
    e->r = tn_divide(tn_multiply(inverse, tn_num(0.5)), size);
}

static expansion expand(const backward *b) {
    const normalize_attributes *how = b->attributes;
    const axis_set all = ((axis_set)1 << b->x->shape.rank) - 1;
    expansion e = {.shape = b->x->shape,
                   .gain_shape = b->y->shape,
                   .axes = axes_of_set(b->count == 4 ? leading_axes(b) : all & ~leading_axes(b)),
                   .centred = how->centred};
    if (how->groups) {
        e.gain_shape = TN_SHAPE(how->groups, b->y->count / how->groups);
        e.shape = TN_SHAPE(e.shape.dims[0], dims_product(&b->x->shape, 1, e.shape.rank - 1),
                           how->groups, e.gain_shape.dims[1]);
        e.axes = TN_AXES(1, 3);
    }
    e.gain = wide_as(b->y, e.gain_shape);
    e.g = wide_as(b->z, e.shape);
    normalize(&e, wide_as(b->x, e.shape), how->epsilon);
    e.u = arriving(b, 0, e.shape);
    e.v = arriving(b, 1, e.gain_shape);
    e.w = e.centred ? arriving(b, 2, e.gain_shape) : tn_num(0);
    return e;
}

static tn_tensor *like(const tn_tensor *operand, tn_tensor *gradient) {
    return tn_reshape(cast_if_needed(gradient, operand->dtype), operand->shape);
}

/* J(g v) - r (n mean(h J(u)) + mean(n u) J(h) + mean(n h) J(u)), with h = g gain. */
static tn_tensor *backward_x(const backward *b) {
    const expansion e = expand(b);
    tn_tensor *h = tn_multiply(e.g, e.gain);
    tn_tensor *moved = jacobian(&e, e.u);
    tn_tensor *terms[] = {tn_multiply(e.n, mean_of(&e, tn_multiply(h, moved))),
                          tn_multiply(tilt(&e, e.u), jacobian(&e, h)),
                          tn_multiply(tilt(&e, h), moved)};
    tn_tensor *bend = tn_multiply(e.r, tn_add_n(terms, 3));
    return like(b->x, tn_subtract(jacobian(&e, tn_multiply(e.g, e.v)), bend));
}

static tn_tensor *backward_gain(const backward *b) {
    const expansion e = expand(b);
    return like(b->y, sum_to_shape(tn_multiply(e.g, jacobian(&e, e.u)), &e.gain_shape));
}

static tn_tensor *backward_gradient(const backward *b) {
    const expansion e = expand(b);
    tn_tensor *by_parameters = tn_add(tn_multiply(e.v, e.n), e.w);
    return like(b->x, tn_add(tn_multiply(e.gain, jacobian(&e, e.u)), by_parameters));
}

const rule row_norm_backward_rule = {
    {{backward_x, READS_ALL}, {backward_gain, READS_ALL}, {backward_gradient, READS_ALL}}};
const rule channel_norm_backward_rule = {{{backward_x, READS_ALL},
                                          {backward_gain, READS_ALL},
                                          {backward_gradient, READS_ALL},
                                          {zero_gradient, 0}}};
