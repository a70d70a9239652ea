#include <math.h>

#include "autodiff/rule.h"

static tn_tensor *times(tn_tensor *x, double factor) { return tn_multiply(x, tn_num(factor)); }

static tn_tensor *relu_gradient(const backward *b) { return relu_backward(b->gradient, b->result); }
static tn_tensor *relu_backward_x(const backward *b) { return relu_backward(b->gradient, b->y); }

const rule relu_rule = {{{relu_gradient, READS_RESULT}}};
const rule relu_backward_rule = {{{relu_backward_x, READS_Y}, {zero_gradient, 0}}};

/* The point at which a function, or its backward primitive, takes the slope. */
static tn_tensor *point(const backward *b) { return b->count == 1 ? b->x : b->y; }

static tn_tensor *by_relu6(const backward *b) { return relu6_backward(b->gradient, point(b)); }
static tn_tensor *by_leaky_relu(const backward *b) {
    return leaky_relu_backward(b->gradient, point(b), *(const double *)b->attributes);
}
static tn_tensor *by_gelu(const backward *b) { return gelu_backward(b->gradient, point(b)); }
static tn_tensor *by_gelu_tanh(const backward *b) {
    return gelu_tanh_backward(b->gradient, point(b));
}
static tn_tensor *by_silu(const backward *b) { return silu_backward(b->gradient, point(b)); }
static tn_tensor *by_softplus(const backward *b) {
    return softplus_backward(b->gradient, point(b));
}

const rule relu6_rule = {{{by_relu6, READS_X}}};
const rule leaky_relu_rule = {{{by_leaky_relu, READS_X}}};
const rule gelu_rule = {{{by_gelu, READS_X}}};
const rule gelu_tanh_rule = {{{by_gelu_tanh, READS_X}}};
const rule silu_rule = {{{by_silu, READS_X}}};
const rule softplus_rule = {{{by_softplus, READS_X}}};

/* gelu''(y) = (2 - y^2) exp(-y^2 / 2) / sqrt(2 pi) */
static tn_tensor *gelu_curvature(const backward *b) {
    tn_tensor *density = times(erf_slope(times(b->y, M_SQRT1_2)), M_SQRT1_2 / 2);
    return chain(chain(b->gradient, b->x), chain(density, tn_subtract(tn_num(2), tn_square(b->y))));
}

/* (y sigmoid(w))'' = sigmoid'(w) (rest + weight tanh(-w / 2)), with rest = 2 w' + y w'' and
 * weight = y w'^2. */
static tn_tensor *gated_curvature(const backward *b, tn_tensor *w, tn_tensor *rest,
                                  tn_tensor *weight) {
    return chain(sigmoid_backward(chain(b->gradient, b->x), w),
                 tn_add(rest, tn_multiply(weight, tn_tanh(times(w, -0.5)))));
}

static tn_tensor *silu_curvature(const backward *b) {
    return gated_curvature(b, b->y, tn_num(2), b->y);
}

static tn_tensor *gelu_tanh_curvature(const backward *b) {
    tn_tensor *cubic = times(tn_square(b->y), GELU_CUBIC);
    tn_tensor *slope = tn_add(times(cubic, 3), tn_num(GELU_LINEAR));
    return gated_curvature(b, tn_multiply(b->y, tn_add(cubic, tn_num(GELU_LINEAR))),
                           tn_add(times(cubic, 12), tn_num(2 * GELU_LINEAR)),
                           tn_multiply(b->y, tn_square(slope)));
}

static tn_tensor *softplus_curvature(const backward *b) {
    return sigmoid_backward(chain(b->gradient, b->x), b->y);
}

const rule relu6_backward_rule = {{{by_relu6, READS_Y}, {zero_gradient, 0}}};
const rule leaky_relu_backward_rule = {{{by_leaky_relu, READS_Y}, {zero_gradient, 0}}};
const rule gelu_backward_rule = {{{by_gelu, READS_Y}, {gelu_curvature, READS_X | READS_Y}}};
const rule gelu_tanh_backward_rule = {
    {{by_gelu_tanh, READS_Y}, {gelu_tanh_curvature, READS_X | READS_Y}}};
const rule silu_backward_rule = {{{by_silu, READS_Y}, {silu_curvature, READS_X | READS_Y}}};
const rule softplus_backward_rule = {
    {{by_softplus, READS_Y}, {softplus_curvature, READS_X | READS_Y}}};

static int axis_of(const backward *b) { return *(const int *)b->attributes; }

static tn_tensor *line_sums(const backward *b, tn_tensor *x) {
    return tn_sum(x, TN_AXES(axis_of(b)), TN_KEEP_DIMS);
}

static tn_tensor *softmax_gradient(const backward *b) {
    return softmax_backward(b->gradient, b->result, axis_of(b));
}

/* The rules of y (x - sum(x y)). */
static tn_tensor *softmax_backward_x(const backward *b) {
    return softmax_backward(b->gradient, b->y, axis_of(b));
}
static tn_tensor *softmax_backward_y(const backward *b) {
    tn_tensor *centred = tn_subtract(b->x, line_sums(b, tn_multiply(b->x, b->y)));
    return tn_subtract(tn_multiply(b->gradient, centred),
                       tn_multiply(b->x, line_sums(b, tn_multiply(b->gradient, b->y))));
}

const rule softmax_rule = {{{softmax_gradient, READS_RESULT}}};
const rule softmax_backward_rule = {
    {{softmax_backward_x, READS_Y}, {softmax_backward_y, READS_X | READS_Y}}};

static tn_tensor *log_softmax_gradient(const backward *b) {
    return log_softmax_backward(b->gradient, b->result, axis_of(b));
}

/* The rules of x - exp(y) sum(x). */
static tn_tensor *log_softmax_backward_x(const backward *b) {
    return tn_subtract(b->gradient, line_sums(b, tn_multiply(b->gradient, tn_exp(b->y))));
}
static tn_tensor *log_softmax_backward_y(const backward *b) {
    return tn_multiply(tn_multiply(b->gradient, tn_exp(b->y)), tn_negate(line_sums(b, b->x)));
}

const rule log_softmax_rule = {{{log_softmax_gradient, READS_RESULT}}};
const rule log_softmax_backward_rule = {
    {{log_softmax_backward_x, READS_Y}, {log_softmax_backward_y, READS_X | READS_Y}}};

static tn_tensor *dropout_gradient(const backward *b) {
    return repeat_dropout(b->gradient, b->y,
                          ((const dropout_attributes *)b->attributes)->probability);
}

const rule dropout_rule = {{{dropout_gradient, READS_Y}, {NULL, 0}}};
